using System;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Text;
using System.Threading;
using Pinhole;
using static Program;

static class Scenarios
{
    // The room holds a Rust member who sends every message back as it came.
    public static void Echoes()
    {
        using (var client = PinholeClient.Start(Server, Named("echo", "Zoë 🦀")))
        {
            PinholeEvent joined = client.Next(EventKind.Joined);
            Check(joined.Name == "Zoë 🦀" && joined.RoomName == "echo" && joined.Code == "");
            Check(joined.Member == client.Id && joined.Error == null);
            ulong rust = client.Next(EventKind.MemberJoined).Member;
            Until(() => client.GetMember(rust).Via == Via.Direct);
            PinholeMember member = client.GetMembers().Single();
            Check(member.Id == rust && member.Name == "Rüst" && member.Address.StartsWith("127.0.0.1:", StringComparison.Ordinal));
            Check(client.GetMember(client.Id) == null && !client.GetRoom().HasCode);

            byte[] big = Enumerable.Range(0, 100000).Select(i => (byte)i).ToArray();
            Check(client.SendReliable(new[] { rust }, 7, big) && client.Flush(Patience));
            PinholeEvent echo = client.Next(EventKind.Message);
            Check(echo.Member == rust && echo.Channel == 7 && echo.Data.SequenceEqual(big));
            Check(client.WaitForSpace(rust, TimeSpan.Zero) && client.Broadcast(Array.Empty<byte>()));
            echo = client.Next(EventKind.Message);
            Check(echo.Channel == null && echo.Data.Count == 0);

            // The counter must see a game that does allocate.
            Check(Allocated(client, rust, data => data.ToArray()) >= 1000 * 100);
            Console.WriteLine(Allocated(client, rust, data => { }));
        }
    }

    // Bo joins this room, and stands still for some seconds.
    public static void Silence()
    {
        PinholeOptions options = Named("silence", "Ada");
        options.Timeout = TimeSpan.FromMinutes(10);
        using (var client = Join(options))
        {
            PinholeEvent silent = client.Next(EventKind.MemberSilent);
            PinholeMember bo = client.GetMember(silent.Member);
            Check(silent.Name == "Bo" && bo.IsSilent && bo.SinceHeard >= TimeSpan.FromSeconds(1.5));
            Check(client.Next(EventKind.MemberBack).Member == bo.Id && !client.GetMember(bo.Id).IsSilent);
        }
    }

    // The managed bytes that 1,000 messages cost, each sent and received.
    static long Allocated(PinholeClient client, ulong to, Action<ArraySegment<byte>> use)
    {
        var message = new byte[100];
        long otherEvents = 0, before = GC.GetAllocatedBytesForCurrentThread();
        for (int round = 0; round < 250; round++)
        {
            client.Broadcast(message);
            client.Send(to, message);
            client.BroadcastReliable(0, message);
            client.SendReliable(to, 1, message);
            for (int echoes = 0; echoes < 4;)
            {
                long beforeEvent = GC.GetAllocatedBytesForCurrentThread();
                Check(client.Poll(out PinholeEvent next) || client.Wait(Patience, out next));
                if (next.Kind == EventKind.Message)
                {
                    use(next.Data);
                    echoes++;
                }
                // A path may change at any time, and its event has strings.
                else otherEvents += GC.GetAllocatedBytesForCurrentThread() - beforeEvent;
            }
        }
        return GC.GetAllocatedBytesForCurrentThread() - before - otherEvents;
    }

    // What they switch off happens only behind a NAT, so this looks at what the library is given.
    public static void Switches()
    {
        PinholeOptions unmapped = Named("switches"), unprobed = Named("switches");
        unmapped.NoPortMapping = unprobed.NoBirthdayProbing = true;
        using (var values = new NativeValues())
        {
            NativeOptions first = unmapped.ToNative(values), second = unprobed.ToNative(values);
            Check(first.NoPortMapping == 1 && first.NoBirthdayProbing == 0);
            Check(second.NoPortMapping == 0 && second.NoBirthdayProbing == 1);
        }
        using (PinholeClient one = Join(unmapped), other = Join(unprobed))
            Until(() => one.Next(EventKind.Path).Via == Via.Direct);
    }

    public static void Owners()
    {
        PinholeOptions creating = Named(null), joining = Named(null, "Bo");
        creating.Role = StarRole.Host;
        creating.Limit = 2;
        creating.Secret = joining.Secret = "correct horse";
        joining.RelayOnly = true;
        using (var host = PinholeClient.Start(Server, creating))
        {
            joining.Code = host.Next(EventKind.Joined).Code;
            PinholeRoom room = host.Next(EventKind.Room).Room;
            Check(room.Name == joining.Code && room.IsStar && room.Limit == 2);
            Check(room.Owner == host.Id && room.Host == host.Id);
            using (var crashed = PinholeClient.Start(Server, joining))
            {
                joining.Ticket = crashed.Next(EventKind.Ticket).Text;
                Check(host.Next(EventKind.Path).RelayReason == RelayReason.PeerRelayOnly);
                using (var guest = Join(joining))
                {
                    Check(guest.Id == crashed.Id);
                    Check(Throws<PinholeException>(() => guest.SetLimit(3)).Status == PinholeStatus.NotOwner);
                    host.SetLimit(3);
                    host.SetLocked(true);
                    Until(() => guest.GetRoom().Locked && guest.GetRoom().Limit == 3);
                    host.Remove(guest.Id);
                    Check(guest.Next(EventKind.Closed).Error.Status == PinholeStatus.Removed);
                    Check(!guest.Broadcast(new byte[1]) && !guest.BroadcastReliable(0, new byte[1]));
                }
            }
            Check(host.Next(EventKind.MemberLeft).LeaveReason == LeaveReason.Removed);
            host.Leave();
            Check(host.Next(EventKind.Closed).Error == null);
        }
    }

    public static void Tunnels()
    {
        using (UdpClient game = new UdpClient(AnyPort), player = new UdpClient(AnyPort))
        using (var host = PinholeTunnel.Host(Server, Named("star"), (IPEndPoint)game.Client.LocalEndPoint))
        using (var guest = PinholeTunnel.Join(Server, Named("star"), AnyPort))
        {
            game.Client.ReceiveTimeout = (int)Patience.TotalMilliseconds;
            Until(() => guest.HostPorts == 1);
            IPEndPoint local = guest.GetAddresses().Single(), source = null;
            player.Send(Encoding.UTF8.GetBytes("ping"), 4, local);
            Check(Encoding.UTF8.GetString(game.Receive(ref source)) == "ping");
            Check(source.Address.Equals(host.GetGuestIp(guest.Id)) && host.GetGuestIp(1) == null);
            player.Send(new byte[9000], 9000, local);
            Until(() => guest.GetDrops().TryGetValue("too_long", out long count) && count == 1);
        }
    }

    public static void Mistakes()
    {
        Throws<ArgumentNullException>(() => PinholeClient.Start(Server, null));
        Throws<ArgumentException>(() => PinholeClient.Start(Server, Named("a\0b")));
        Throws<ArgumentException>(() => PinholeClient.Start(Server, Named("\ud800")));
        Check(Throws<PinholeException>(() => PinholeClient.Start(null, Named("r"))).Message.Contains("server"));
        Check(Refusal(Named("r", "")) == PinholeStatus.MemberName);
        Check(Refusal(With(options => options.Token = new string('x', 721))) == PinholeStatus.TokenTooLong);
        Check(Refusal(With(options => options.WebSocket = "ftp://127.0.0.1")) == PinholeStatus.Address);
        Check(Refusal(With(options => options.ServerKeys.Add(new string('1', 64)))) == PinholeStatus.WrongServer);
        // Its claims are {"server_keys":"00...01"}.
        const string forAnotherServer = "e30.eyJzZXJ2ZXJfa2V5cyI6IjAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAw"
            + "MDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDEifQ.";
        Check(Refusal(With(options => options.Token = forAnotherServer)) == PinholeStatus.WrongServer);

        PinholeClient client = Join(With(options => options.ReliableBacklog = 1)), deaf = Join(Named("r"));
        client.Next(EventKind.MemberJoined);
        Check(Throws<PinholeException>(() => client.Broadcast(new byte[9000])).Message.Contains("9000 bytes"));
        Throws<ArgumentOutOfRangeException>(() => client.Flush(TimeSpan.FromSeconds(-1)));
        var big = new byte[PinholeClient.MaxReliableMessage];
        var backlog = Throws<PinholeException>(() => Until(() => !client.BroadcastReliable(0, big)));
        Check(backlog.Status == PinholeStatus.Backlog && backlog.Member == deaf.Id);
        deaf.Dispose();

        client.Close(Patience);
        client.Dispose();
        Throws<ObjectDisposedException>(() => client.Poll(out PinholeEvent _));
        Throws<ObjectDisposedException>(() => client.Broadcast(big));
        Throws<ObjectDisposedException>(() => client.GetMembers());
    }

    static PinholeOptions With(Action<PinholeOptions> change)
    {
        PinholeOptions options = Named("r");
        change(options);
        return options;
    }

    public static void DisposingEndsAWait()
    {
        PinholeClient client = Join(Named("r"));
        var waiter = new Thread(() => Throws<ObjectDisposedException>(() =>
        {
            while (true) Take(client, Timeout.InfiniteTimeSpan);
        }));
        waiter.Start();
        Until(() => !Take(client, TimeSpan.Zero));
        client.Dispose();
        Check(waiter.Join(Patience));
        Until(() => NativeThreads() == 0);
    }

    // Gives false if another thread is taking events.
    static bool Take(PinholeClient client, TimeSpan timeout)
    {
        try { client.Wait(timeout, out PinholeEvent _); }
        catch (InvalidOperationException busy) when (!(busy is ObjectDisposedException)) { return false; }
        return true;
    }

#if !NET
    static PinholeClient forgotten;

    // Unity reloads scripts in this way. Only Mono has domains.
    public static void UnloadingADomainStopsItsClients()
    {
        AppDomain domain = AppDomain.CreateDomain("play mode");
        domain.SetData("server", Server);
        domain.DoCallBack(Forget);
        Until(() => NativeThreads() == 1);
        AppDomain.Unload(domain);
        Until(() => NativeThreads() == 0);
    }

    static void Forget()
    {
        Server = (string)AppDomain.CurrentDomain.GetData("server");
        forgotten = Join(Named("r"));
        Check(forgotten.Id != 0);
    }
#endif

    public static int NativeThreads() => Directory.GetDirectories("/proc/self/task").Count(task =>
    {
        try { return File.ReadAllText(task + "/comm").StartsWith("pinhole-", StringComparison.Ordinal); }
        catch (IOException) { return false; }
    });
}
