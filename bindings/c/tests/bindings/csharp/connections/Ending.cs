using System;
using System.Diagnostics;
using Pinhole;
using Pinhole.Connections;
using static Game;
using static Program;

static class Ending
{
    public static void ADisconnectedGuestGetsTheLastMessages()
    {
        string level = new string('x', 200000);
        using (Game host = Host(Named(null)))
        {
            PinholeOptions options = ByCode(host.Endpoint.Code);
            options.Simulate = "latency=10ms,loss=5%";
            using (Game guest = host.Admit(1, options))
            {
                host.Say(1, level);
                host.Say(1, "you are out");
                host.Endpoint.Disconnect(1);
                guest.Say(1, "too late");
                host.Loses(1, DisconnectReason.Local);
                guest.Hears(1, level);
                guest.Hears(1, "you are out");
                guest.Loses(1, DisconnectReason.Remote);
                PlayUntil(() => host.Endpoint.Client.GetMembers().Length == 0 && host.Endpoint.DroppedMessages == 1);
            }
        }
    }

    // Only the owner can remove it, which the host of a named room is not.
    public static void ADisconnectedGuestThatHangsIsRemoved()
    {
        using (Game named = Host(Named("lobby")), kept = named.Admit(1, Named("lobby")))
        using (Game host = Host(Named(null)), guest = host.Admit(1))
        {
            kept.IsPaused = guest.IsPaused = true;
            named.Endpoint.Disconnect(1);
            host.Say(1, "you are out");
            host.Endpoint.Disconnect(1);
            PlayUntil(() => host.Endpoint.Client.GetMembers().Length == 0);
            Check(named.Endpoint.Client.GetMembers().Length == 1);
            guest.IsPaused = false;
            guest.Hears(1, "you are out");
            guest.Loses(1, DisconnectReason.Remote);
        }
    }

    public static void DisposingDoesNotWaitAndTheOthersLearnOfIt()
    {
        PinholeOptions distant = Named(null);
        distant.Simulate = "latency=300ms";
        using (Game host = Host(distant), guest = host.Admit(1))
        {
            host.Say(1, "good game");
            host.Dispose();
            // Leaving takes two round trips of 0.6 s.
            Check(!PinholeEndpoint.WaitUntilLeft(TimeSpan.Zero));
            Check(!host.Endpoint.Poll(out ConnectionEvent _) && !host.Endpoint.Send(1, new byte[1], Delivery.Reliable));
            guest.Hears(1, "good game");
            guest.Loses(1, DisconnectReason.Remote);
        }
        Check(PinholeEndpoint.WaitUntilLeft(Patience));
        Until(() => Scenarios.NativeThreads() == 0);
    }

    public static void TheRoomEndsTheConnection()
    {
        using (Game host = Host(Named(null)), removed = host.Admit(1), other = host.Admit(2))
        {
            host.Endpoint.Client.Remove(removed.Endpoint.Client.Id);
            host.Loses(1, DisconnectReason.Left);
            removed.Loses(1, DisconnectReason.Failed);
            host.Endpoint.Client.Leave();
            host.Loses(2, DisconnectReason.Local);
            Check(!host.Expect(ConnectionEventKind.Closed).IsError && other.Expect(ConnectionEventKind.Disconnected).IsError);
        }
    }

    public static void AKilledGuestTimesOut()
    {
        PinholeOptions options = Named("lobby");
        options.Timeout = TimeSpan.FromSeconds(10);
        using (Game host = Host(options))
        {
            string program = Environment.GetCommandLineArgs()[0];
            var start = new ProcessStartInfo("/proc/self/exe", $"\"{program}\" Ending.{nameof(StayInTheLobby)} {Server}");
            using (Process guest = Process.Start(start))
            {
                try { host.Expect(ConnectionEventKind.Connected); }
                finally { guest.Kill(); }
            }
            host.Loses(1, DisconnectReason.TimedOut);
        }
    }

    public static void StayInTheLobby()
    {
        using (Game guest = Joined(PinholeEndpoint.Join(Server, Named("lobby")))) PlayUntil(() => false);
    }
}
