using System;
using Mirror;
using Pinhole.Connections;
using Pinhole.Samples;
using static EnginePlayer;
using static Program;

static class MirrorScenarios
{
    sealed class Player : EnginePlayer
    {
        public Player() : this(new PinholeMirrorTransport { server = Server }) { }

        Player(PinholeMirrorTransport transport) : base(transport.Options)
        {
            Transport = transport;
            transport.RoomOpened += code => Told.Enqueue($"opened {code}");
            transport.RoomClosed += text => Told.Enqueue($"closed {text}");
            transport.OnServerConnectedWithAddress = (id, address) => Told.Enqueue($"{id} connected {address}");
            transport.OnServerDataReceived = (id, data, channel) => Told.Enqueue($"{id} on {channel}: {Text(data)}");
            transport.OnServerError = (id, error, text) => Told.Enqueue($"{id} {error}: {text}");
            transport.OnServerDisconnected = id => Told.Enqueue($"{id} disconnected");
            transport.OnClientConnected = () => Told.Enqueue("connected");
            transport.OnClientDataReceived = (data, channel) => Told.Enqueue($"on {channel}: {Text(data)}");
            transport.OnClientError = (error, text) => Told.Enqueue($"{error}: {text}");
            transport.OnClientDisconnected = () =>
            {
                Told.Enqueue("disconnected");
                // Mirror shuts its client down from here.
                transport.ClientDisconnect();
            };
        }

        public PinholeMirrorTransport Transport { get; }

        protected override void Frame()
        {
            Transport.ServerEarlyUpdate();
            Transport.ClientEarlyUpdate();
        }
    }

    public static void Friends()
    {
        Player host = new Player(), guest = new Player();
        host.Transport.Password = "correct horse";
        host.Transport.ServerStart();
        host.Expect("opened ");
        guest.Transport.server = "";
        guest.Transport.ClientConnect(host.Transport.Endpoint.Invitation);
        guest.Expect("Refused: the server has a password", "disconnected");
        guest.Transport.Password = "correct horse";
        guest.Transport.ClientConnect(new Uri(host.Transport.Endpoint.Invitation));
        guest.Expect("connected");
    }

    public static void AMatch()
    {
        Player host = new Player(), guest = new Player();
        host.Transport.ServerStart();
        string code = host.Expect("opened ");
        guest.Transport.Options.Name = "Bo";
        guest.Transport.ClientConnect(code);
        host.Expect("1 connected Bo");
        guest.Expect("connected");
        // Mirror does this when a host stops its own local client.
        host.Transport.ClientDisconnect();
        Check(host.Transport.ServerActive() && guest.Transport.ClientConnected());

        foreach (int channel in new[] { Channels.Reliable, Channels.Unreliable, 7 })
        {
            string longest = new string('x', host.Transport.GetMaxPacketSize(channel));
            int arrivesOn = channel == 7 ? Channels.Reliable : channel;
            host.Transport.ServerSend(1, Bytes(longest), channel);
            Check(guest.Expect($"on {arrivesOn}: ") == longest);
            guest.Transport.ClientSend(Bytes("hello"), channel);
            host.Expect($"1 on {arrivesOn}: hello");
        }

        guest.Transport.enabled = false;
        host.Transport.ServerSend(1, Bytes("you are out"));
        host.Transport.ServerDisconnect(1);
        Check(host.Transport.Endpoint.Client.Flush(Patience));
        host.Expect("1 disconnected");
        Check(guest.Told.Count == 0);
        guest.Transport.enabled = true;
        guest.Expect("on 0: you are out", "disconnected");

        guest.Transport.Options.Name = null;
        guest.Transport.ClientConnect(host.Transport.ServerUri());
        guest.Expect("connected");
        guest.Transport.ClientDisconnect();
        Check(guest.Told.Dequeue() == "disconnected" && !guest.Transport.ClientConnected());
        host.Expect("2 connected", "2 disconnected");

        guest.Transport.ClientConnect(code);
        guest.Expect("connected");
        host.Transport.OnApplicationQuit();
        guest.Expect("disconnected");
        Check(!host.Transport.ServerActive() && guest.Told.Count == 0 && UnityEngine.Debug.Errors.Count == 0);
    }

    public static void Failures()
    {
        Player host = new Player(), guest = new Player(), rival = new Player();
        guest.Transport.ClientConnect("K7Q-M2X-PD9");
        guest.Expect("Refused: no room has that code", "disconnected");
        guest.Transport.ClientConnect("a\0b");
        guest.Expect("Unexpected: ", "disconnected");

        host.Transport.room = guest.Transport.room = rival.Transport.room = "lobby";
        host.Transport.ServerStart();
        host.Expect("opened ");
        rival.Transport.ServerStart();
        rival.Expect("closed the room already has a host");
        Check(!rival.Transport.ServerActive());

        guest.Transport.ClientConnect("localhost");
        host.Expect("1 connected");
        for (int i = 0; i < 20; i++) host.Transport.ServerSend(1, new ArraySegment<byte>(new byte[1000000]));
        host.Expect("1 Congestion: the guest could not keep up", "1 disconnected");
    }

    public static void AQuickMatch()
    {
        Player host = new Player(), guest = new Player();
        host.Transport.Prepared = Match();
        guest.Transport.Prepared = Match();
        Throws<InvalidOperationException>(guest.Transport.ServerStart);
        host.Transport.ServerStart();
        guest.Transport.ClientConnect("localhost");
        host.Expect($"opened {guest.Transport.Endpoint.Code}", "1 connected Ada#2");
        guest.Expect("connected");
        guest.Transport.Shutdown();
        host.Expect("1 disconnected");
        Check(PinholeEndpoint.WaitUntilLeft(Patience));
    }
}
