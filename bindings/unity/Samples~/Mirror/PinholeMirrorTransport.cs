// This sample has never been run in the Unity editor or in a player. It is tested only against stand-ins for Unity and Mirror.
using System;
using Mirror;
using Pinhole.Connections;
using UnityEngine;

namespace Pinhole.Samples
{
    /// <summary>A transport for Mirror. A client's network address is the code of the host's room, or an invitation.</summary>
    [DisallowMultipleComponent]
    public class PinholeMirrorTransport : Transport
    {
        const string UriPrefix = "pinhole://room/";
        static readonly TimeSpan QuitTimeout = TimeSpan.FromSeconds(1);

        [Tooltip("Your pinhole server: host, host:port, or a ws:// or wss:// URL. If it is empty, a client uses that of its invitation.")]
        public string server = "localhost";

        [Tooltip("The name of a room to meet in. If it is empty, the host gets a code, which clients give as the network address.")]
        public string room = "";

        PinholeEndpoint host, guest;

        /// <summary>The host's room is open. Gives its code, which is null in a named room.</summary>
        public event Action<string> RoomOpened;

        /// <summary>The host's room could not be opened or has ended, which Mirror has no callback for. Gives the reason.</summary>
        public event Action<string> RoomClosed;

        /// <summary>The server's password, if it has one. It is no field, so that it is never saved in a scene.</summary>
        public string Password { get => Options.Password; set => Options.Password = value; }

        /// <summary>All other options, such as the game's id, a token or the timeout. The transport sets Room and Code.</summary>
        public PinholeOptions Options { get; } = new PinholeOptions();

        /// <summary>An endpoint for the next start to take over, such as that of a quick match.</summary>
        public PinholeEndpoint Prepared { get; set; }

        /// <summary>The running endpoint, or null. Its connections' numbers are Mirror's connection ids.</summary>
        public PinholeEndpoint Endpoint => host ?? guest;

        public override bool IsEncrypted => true;

        public override string EncryptionCipher => "AES-256-GCM";

        public override bool Available() => true;

        public override int GetMaxPacketSize(int channelId = Channels.Reliable) =>
            channelId == Channels.Unreliable ? PinholeEndpoint.MaxUnreliableMessage : PinholeEndpoint.MaxReliableMessage;

        public override int GetBatchThreshold(int channelId = Channels.Reliable) => PinholeEndpoint.MaxUnsplitMessage;

        public override bool ClientConnected() => guest != null && guest.IsConnected(PinholeEndpoint.HostConnection);

        // That of ServerUri has one segment after its root, and an invitation has more.
        public override void ClientConnect(Uri uri) => ClientConnect(
            uri.Segments.Length > 2 ? uri.OriginalString : Uri.UnescapeDataString(uri.AbsolutePath.TrimStart('/')));

        public override void ClientConnect(string address)
        {
            guest?.Dispose();
            guest = null;
            try { guest = Open(asHost: false, code: address); }
            catch (Exception error)
            {
                // Mirror stays in its connecting state until it is told one way or the other.
                OnClientError?.Invoke(TransportError.Unexpected, error.Message);
                OnClientDisconnected?.Invoke();
            }
        }

        public override void ClientSend(ArraySegment<byte> segment, int channelId = Channels.Reliable)
        {
            if (guest != null && guest.Send(PinholeEndpoint.HostConnection, segment, ToDelivery(channelId)))
                OnClientDataSent?.Invoke(segment, channelId);
        }

        // Mirror waits for the callback after its own call too, and calls this again from within the callback.
        public override void ClientDisconnect()
        {
            if (guest == null) return;
            guest.Dispose();
            guest = null;
            OnClientDisconnected?.Invoke();
        }

        public override void ClientEarlyUpdate()
        {
            // Any callback may disable or stop the transport.
            while (enabled && guest != null && guest.Poll(out ConnectionEvent next))
            {
                if (next.Kind == ConnectionEventKind.Connected) OnClientConnected?.Invoke();
                else if (next.Kind == ConnectionEventKind.Data) OnClientDataReceived?.Invoke(next.Data, ToChannel(next.Delivery));
                else if (next.Kind == ConnectionEventKind.Closed)
                {
                    if (next.IsError) OnClientError?.Invoke(ToError(next), next.Text);
                    ClientDisconnect();
                }
            }
        }

        public override bool ServerActive() => host != null;

        public override Uri ServerUri() => new Uri(UriPrefix + Uri.EscapeDataString(host?.Code ?? room));

        public override void ServerStart()
        {
            if (host != null) return;
            host = Open(asHost: true, code: null);
            if (host.Code != null) RoomOpened?.Invoke(host.Code);
        }

        public override void ServerSend(int connectionId, ArraySegment<byte> segment, int channelId = Channels.Reliable)
        {
            if (host != null && host.Send(connectionId, segment, ToDelivery(channelId)))
                OnServerDataSent?.Invoke(connectionId, segment, channelId);
        }

        public override void ServerDisconnect(int connectionId) => host?.Disconnect(connectionId);

        /// <summary>The guest's name in the room, since a relayed guest has no address that the host could know.</summary>
        public override string ServerGetClientAddress(int connectionId) => host?.GetMember(connectionId)?.Name ?? "";

        public override void ServerStop()
        {
            host?.Dispose();
            host = null;
        }

        public override void ServerEarlyUpdate()
        {
            while (enabled && host != null && host.Poll(out ConnectionEvent next))
            {
                switch (next.Kind)
                {
                    case ConnectionEventKind.Joined:
                        RoomOpened?.Invoke(host.Code);
                        break;
                    case ConnectionEventKind.Connected:
                        OnServerConnectedWithAddress?.Invoke(next.Connection, ServerGetClientAddress(next.Connection));
                        break;
                    case ConnectionEventKind.Data:
                        OnServerDataReceived?.Invoke(next.Connection, next.Data, ToChannel(next.Delivery));
                        break;
                    case ConnectionEventKind.Disconnected:
                        if (next.IsError) OnServerError?.Invoke(next.Connection, ToError(next), next.Text);
                        OnServerDisconnected?.Invoke(next.Connection);
                        break;
                    case ConnectionEventKind.Closed:
                        ServerStop();
                        Debug.LogError($"pinhole: {next.Text}");
                        RoomClosed?.Invoke(next.Text);
                        break;
                }
            }
        }

        public override void Shutdown()
        {
            ClientDisconnect();
            ServerStop();
            Prepared?.Dispose();
            Prepared = null;
        }

        public override void OnApplicationQuit()
        {
            base.OnApplicationQuit();
            PinholeEndpoint.WaitUntilLeft(QuitTimeout);
        }

        protected virtual void OnDestroy() => Shutdown();

        PinholeEndpoint Open(bool asHost, string code)
        {
            if (Prepared != null && Prepared.IsHost != asHost)
                throw new InvalidOperationException("start a host if the prepared endpoint is the host, and a client if not");
            Options.Room = string.IsNullOrEmpty(room) ? null : room;
            Options.Code = Options.Room == null ? code : null;
            PinholeEndpoint opened = Prepared ?? (asHost ? PinholeEndpoint.Host(server, Options) : PinholeEndpoint.Join(server, Options));
            Prepared = null;
            return opened;
        }

        // As in Mirror's own transports, a channel that the game has added is reliable.
        static Delivery ToDelivery(int channelId) => channelId == Channels.Unreliable ? Delivery.Unreliable : Delivery.Reliable;

        static int ToChannel(Delivery delivery) => delivery == Delivery.Reliable ? Channels.Reliable : Channels.Unreliable;

        static TransportError ToError(ConnectionEvent ended)
        {
            if (ended.Reason == DisconnectReason.Backlog) return TransportError.Congestion;
            if (ended.Reason == DisconnectReason.TimedOut) return TransportError.Timeout;
            switch (ended.Status)
            {
                case PinholeStatus.Address: return TransportError.DnsResolve;
                case PinholeStatus.NoAnswer:
                case PinholeStatus.TimedOut: return TransportError.Timeout;
                case PinholeStatus.Ok:
                case PinholeStatus.HostLeft: return TransportError.ConnectionClosed;
                default: return TransportError.Refused;
            }
        }
    }
}
