using System;
using Pinhole.Connections;
using Pinhole.Samples;
using Unity.Netcode;
using static EnginePlayer;
using static Program;

static class NetcodeScenarios
{
    sealed class Player : EnginePlayer
    {
        public Player() : this(new PinholeNetcodeTransport { server = Server }) { }

        Player(PinholeNetcodeTransport transport) : base(transport.Options)
        {
            Transport = transport;
            transport.RoomOpened += code => Told.Enqueue($"opened {code}");
            transport.RoomClosed += text => Told.Enqueue($"closed {text}");
            transport.OnTransportEvent += (kind, id, data, time) => Told.Enqueue($"raised {kind} {id}");
            transport.Initialize();
        }

        public PinholeNetcodeTransport Transport { get; }

        // Netcode's client shuts down in this way.
        public void Stop()
        {
            Transport.DisconnectLocalClient();
            Transport.Shutdown();
        }

        public void Connect(string code)
        {
            Transport.code = code;
            Check(Transport.StartClient());
            Expect("Connect 0");
        }

        protected override void Frame()
        {
            while (true)
            {
                NetworkEvent kind = Transport.PollEvent(out ulong id, out ArraySegment<byte> data, out float _);
                if (kind == NetworkEvent.Nothing) return;
                Told.Enqueue(kind == NetworkEvent.Data ? $"{id}: {Text(data)}" : $"{kind} {id}");
            }
        }
    }

    public static void Friends()
    {
        Player host = new Player(), guest = new Player();
        host.Transport.Password = guest.Transport.Password = "correct horse";
        Check(host.Transport.StartServer());
        host.Expect("opened ");
        guest.Transport.server = "";
        guest.Connect(host.Transport.Endpoint.Invitation);
    }

    public static void AMatch()
    {
        Player host = new Player(), guest = new Player();
        Check(host.Transport.StartServer() && !host.Transport.StartServer());
        string code = host.Expect("opened ");
        guest.Connect(code);
        host.Expect("Connect 1");
        foreach (NetworkDelivery delivery in Enum.GetValues(typeof(NetworkDelivery)))
        {
            // Netcode's longest batch that it does not call fragmented.
            string batch = new string('x', 1296);
            host.Transport.Send(1, Bytes(batch), delivery);
            Check(guest.Expect("0: ") == batch);
            guest.Transport.Send(guest.Transport.ServerClientId, Bytes("hello"), delivery);
            host.Expect("1: hello");
        }
        PlayUntil(() => host.Transport.GetCurrentRtt(1) > 0 && guest.Transport.GetCurrentRtt(0) > 0);
        Check(host.Transport.GetCurrentRtt(0) == 0 && host.Transport.GetCurrentRtt((1UL << 32) + 1) == 0);

        // The host must get no event for this.
        host.Transport.Send(1, Bytes("you are out"), NetworkDelivery.Reliable);
        host.Transport.DisconnectRemoteClient(1);
        guest.Expect("0: you are out", "closed the host has closed", "Disconnect 0");
        guest.Stop();

        guest.Connect(code);
        guest.Stop();
        Check(guest.Told.Dequeue() == "raised Disconnect 0");
        host.Expect("Connect 2", "Disconnect 2");

        host.Transport.Shutdown();
        Check(host.Transport.StartServer());
        guest.Transport.Options.Name = "Bo";
        guest.Connect(host.Expect("opened "));
        host.Expect("Connect 3");
        Check(host.Transport.GetMember(3).Name == "Bo" && host.Transport.GetMember(1) == null && UnityEngine.Debug.Errors.Count == 0);
    }

    public static void Failures()
    {
        Player host = new Player(), guest = new Player(), rival = new Player();
        Check(guest.Transport.StartClient());
        guest.Expect("closed ", "Disconnect 0");
        guest.Stop();

        host.Transport.room = guest.Transport.room = rival.Transport.room = "lobby";
        Check(host.Transport.StartServer());
        host.Expect("opened ");
        Check(rival.Transport.StartServer());
        rival.Expect("closed the room already has a host", "TransportFailure");

        guest.Connect("");
        host.Transport.Send(1, new ArraySegment<byte>(new byte[2 << 20]), NetworkDelivery.ReliableFragmentedSequenced);
        host.Expect("Connect 1", "Disconnect 1");
        guest.Expect("closed ", "Disconnect 0");
        Check(UnityEngine.Debug.Errors.Exists(line => line.Contains("too long")));
    }

    // The guest is a bare endpoint, which sees how each message was sent.
    public static void AQuickMatchAndEachDelivery()
    {
        var host = new Player();
        host.Transport.Prepared = Match();
        Check(!host.Transport.StartClient() && host.Transport.StartServer());
        using (Game guest = Game.Joined(PinholeEndpoint.QuickMatch(Server, Named(null))))
        {
            Game.PlayUntil(() => guest.Endpoint.Client.GetMembers().Length == 1 && guest.Endpoint.Client.Flush(TimeSpan.Zero));
            host.Expect($"opened {guest.Endpoint.Code}", "Connect 1");
            guest.Expect(ConnectionEventKind.Connected);
            Delivery[] expected = { Delivery.Unreliable, Delivery.Sequenced, Delivery.Reliable, Delivery.Reliable, Delivery.Reliable };
            foreach (NetworkDelivery delivery in Enum.GetValues(typeof(NetworkDelivery)))
            {
                host.Transport.Send(1, Bytes("hello"), delivery);
                guest.Hears(1, "hello", expected[(int)delivery]);
            }
        }
    }
}
