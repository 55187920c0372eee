using System;
using Pinhole;
using Pinhole.Connections;
using static Game;
using static Program;

// A game that has crashed is played by one that polls no more, and whose ticket another endpoint takes.
static class Restarting
{
    public static void AGuestGetsANewConnectionAndNothingOfTheOld()
    {
        using (Game host = Host(Named(null)), crashed = host.Admit(1, ByCode(host.Endpoint.Code, "Bo")))
        {
            PinholeOptions options = ByCode(host.Endpoint.Code, "Bo");
            options.Ticket = crashed.Ticket;
            host.IsPaused = crashed.IsPaused = true;
            using (Game guest = Joined(PinholeEndpoint.Join(Server, options)))
            {
                // The host has not polled the news, and goes on with the old connection.
                Check(guest.Endpoint.Client.Id == crashed.Endpoint.Client.Id && guest.Endpoint.Client.Flush(Patience));
                host.Say(1, "stale");
                host.Endpoint.Disconnect(1);
                host.IsPaused = false;
                host.Loses(1, DisconnectReason.Local);
                Check(host.Expect(ConnectionEventKind.Connected).Connection == 2);
                guest.Expect(ConnectionEventKind.Connected);
                host.Say(2, "fresh");
                guest.Hears(1, "fresh");
                Check(guest.Endpoint.DroppedMessages == 2);

                guest.IsPaused = true;
                options.Ticket = guest.Ticket;
                using (Joined(PinholeEndpoint.Join(Server, options)))
                {
                    host.Loses(2, DisconnectReason.Reset);
                    Check(host.Expect(ConnectionEventKind.Connected).Connection == 3);
                }
            }
        }
    }

    public static void AHostEndsItsConnectionsAndKeepsItsCode()
    {
        using (Game crashed = Host(Named(null, "Ada")), guest = crashed.Admit(1))
        {
            crashed.IsPaused = true;
            PinholeOptions options = Named(null, "Ada");
            options.Ticket = crashed.Ticket;
            using (Game host = Host(options))
            {
                guest.Loses(1, DisconnectReason.Reset);
                Check(host.Endpoint.Code == crashed.Endpoint.Code);
                host.Admit(1).Dispose();
            }
        }
    }

    // The test stops and starts the server when it is asked to.
    public static void TheServerEndsNoConnection()
    {
        PinholeOptions relayed = Named(null);
        relayed.RelayOnly = true;
        using (Game host = Host(relayed), guest = host.Admit(1))
        {
            Ask("stop");
            host.Say(1, "to the guest");
            guest.Say(1, "to the host");
            Ask("start");
            guest.Hears(1, "to the guest");
            host.Hears(1, "to the host");
            host.Admit(2).Dispose();
        }
    }

    static void Ask(string step)
    {
        Console.WriteLine(step);
        Check(Console.ReadLine() == "done");
    }
}
