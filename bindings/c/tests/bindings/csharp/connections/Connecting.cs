using System;
using System.Linq;
using Pinhole;
using Pinhole.Connections;
using static Game;
using static Program;

static class Connecting
{
    public static void ByCodeWithNumbersThatAreNeverReused()
    {
        PinholeOptions relayed = Named(null, "Bo");
        relayed.RelayOnly = true;
        using (Game host = Host(Named(null, "Ada")))
        {
            relayed.Code = host.Endpoint.Code;
            using (Game first = host.Admit(1), second = host.Admit(2, relayed))
            {
                Check(relayed.Role == StarRole.Any && relayed.ReliableBacklog == 0);
                Check(host.Endpoint.IsHost && !first.Endpoint.IsHost && first.Endpoint.Code == relayed.Code);
                PlayUntil(() => host.Endpoint.GetMember(1).Via == Via.Direct && host.Endpoint.GetRtt(1) > TimeSpan.Zero);
                Check(host.Endpoint.GetMember(2).Via == Via.Relay && host.Endpoint.GetMember(2).Name == "Bo");
                Check(second.Endpoint.GetMember(PinholeEndpoint.HostConnection).Name == "Ada");

                first.Say(1, "bye");
                first.Endpoint.Disconnect(1);
                first.Loses(1, DisconnectReason.Local);
                host.Hears(1, "bye");
                host.Loses(1, DisconnectReason.Remote);
                using (Game third = host.Admit(3))
                {
                    Check(host.Endpoint.Connections.OrderBy(number => number).SequenceEqual(Enumerable.Range(2, 2)));
                    Check(!host.Endpoint.Send(1, new byte[1], Delivery.Reliable) && !host.Endpoint.HasSpace(1));
                    Check(host.Endpoint.GetMember(1) == null && host.Endpoint.GetRtt(1) == TimeSpan.Zero);
                    host.Endpoint.Disconnect(1);
                    host.Say(3, "three");
                    host.Say(2, "two");
                    third.Hears(1, "three");
                    second.Hears(1, "two");
                }
            }
        }
    }

    public static void ByNameBeforeTheHostAndAgainAfterIt()
    {
        using (Game early = Joined(PinholeEndpoint.Join(Server, Named("lobby"))), host = Host(Named("lobby")))
        {
            Check(host.Endpoint.Code == null);
            host.Expect(ConnectionEventKind.Connected);
            early.Expect(ConnectionEventKind.Connected);
            host.Dispose();
            early.Loses(1, DisconnectReason.Remote);
        }
        Check(PinholeEndpoint.WaitUntilLeft(Patience));
        using (Game host = Host(Named("lobby"))) host.Admit(1, Named("lobby")).Dispose();
    }

    public static void ByQuickMatch()
    {
        PinholeOptions onlyJoining = Named(null);
        onlyJoining.QuickMatch = true;
        Check(Failure(PinholeEndpoint.Join(Server, onlyJoining)).Status == PinholeStatus.NoMatch);
        using (Game first = Joined(PinholeEndpoint.QuickMatch(Server, Named(null))))
        using (Game second = Joined(PinholeEndpoint.QuickMatch(Server, Named(null))))
        {
            Check(first.Endpoint.IsHost && !second.Endpoint.IsHost && first.Endpoint.Code == second.Endpoint.Code);
            first.Expect(ConnectionEventKind.Connected);
            second.Expect(ConnectionEventKind.Connected);
            first.Admit(2, onlyJoining).Dispose();
        }
    }

    public static void FailuresAndMistakes()
    {
        ConnectionEvent failed = Failure(PinholeEndpoint.Join(Server, ByCode("K7Q-M2X-PD9")));
        Check(failed.Status == PinholeStatus.NoSuchRoom && failed.Text.Contains("no room has that code"));
        using (Game host = Host(Named("taken")))
        {
            Check(Failure(PinholeEndpoint.Host(Server, Named("taken"))).Status == PinholeStatus.HostTaken);
            Throws<ArgumentOutOfRangeException>(() => host.Endpoint.Send(1, new byte[1], (Delivery)3));
        }

        PinholeOptions impatient = Named("no host");
        impatient.JoinTimeout = TimeSpan.FromSeconds(5);
        using (Game guest = Joined(PinholeEndpoint.Join(Server, impatient)))
            Check(guest.Expect(ConnectionEventKind.Closed).Reason == DisconnectReason.TimedOut);

        Throws<ArgumentNullException>(() => PinholeEndpoint.Host(Server, null));
        Throws<ArgumentException>(() => PinholeEndpoint.Join(Server, Named(null)));
        Throws<ArgumentException>(() => PinholeEndpoint.Host(Server, new PinholeOptions { QuickMatch = true }));
        Throws<ArgumentException>(() => PinholeEndpoint.Host(Server, new PinholeOptions { HostMigration = true }));
    }

    static ConnectionEvent Failure(PinholeEndpoint endpoint)
    {
        using (var game = new Game(endpoint))
        {
            ConnectionEvent closed = game.Expect(ConnectionEventKind.Closed);
            Check(closed.IsError && closed.Reason == DisconnectReason.Failed);
            return closed;
        }
    }
}
