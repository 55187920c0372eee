// This sample has never been run in the Unity editor or in a player. It is tested only against stand-ins for Unity and Netcode.
using System;
using System.Collections.Generic;
using Pinhole.Connections;
using Unity.Netcode;
using UnityEngine;

namespace Pinhole.Samples
{
    /// <summary>A transport for Netcode for GameObjects. A client sets <see cref="code"/> before it starts.</summary>
    [DisallowMultipleComponent]
    public class PinholeNetcodeTransport : NetworkTransport
    {
        static readonly TimeSpan QuitTimeout = TimeSpan.FromSeconds(1);

        [Tooltip("Your pinhole server: host, host:port, or a ws:// or wss:// URL. If it is empty, a client uses that of its invitation.")]
        public string server = "localhost";

        [Tooltip("The name of a room to meet in. If it is empty, the host gets a code.")]
        public string room = "";

        [Tooltip("The code of the room that a client joins, or an invitation, unless the room has a name.")]
        public string code = "";

        // The connections that Netcode knows. It forgets one that it disconnects itself, and must hear no more of it.
        readonly HashSet<int> announced = new HashSet<int>();
        // Netcode counts its client ids from 1, and on through later starts. The transport's ids do the same, because
        // games pass client ids to GetCurrentRtt, and Netcode offers no way to convert them.
        ulong lastId, idBeforeStart;

        /// <summary>The host's room is open. Gives its code, which is null in a named room.</summary>
        public event Action<string> RoomOpened;

        /// <summary>The room could not be entered, or this player is no longer in it. Gives the reason, before Netcode is told.</summary>
        public event Action<string> RoomClosed;

        /// <summary>The server's password, if it has one. It is no field, so that it is never saved in a scene.</summary>
        public string Password { get => Options.Password; set => Options.Password = value; }

        /// <summary>All other options, such as the game's id, a token or the timeout. The transport sets Room and Code.</summary>
        public PinholeOptions Options { get; } = new PinholeOptions();

        /// <summary>An endpoint for the next start to take over, such as that of a quick match.</summary>
        public PinholeEndpoint Prepared { get; set; }

        /// <summary>The running endpoint, or null.</summary>
        public PinholeEndpoint Endpoint { get; private set; }

        // No connection has this number.
        public override ulong ServerClientId => 0;

        public override void Initialize(NetworkManager networkManager = null) { }

        public override bool StartClient() => Open(asHost: false);

        public override bool StartServer()
        {
            if (!Open(asHost: true)) return false;
            if (Endpoint.Code != null) RoomOpened?.Invoke(Endpoint.Code);
            return true;
        }

        public override void Send(ulong clientId, ArraySegment<byte> payload, NetworkDelivery networkDelivery)
        {
            Delivery delivery = networkDelivery == NetworkDelivery.Unreliable ? Delivery.Unreliable
                : networkDelivery == NetworkDelivery.UnreliableSequenced ? Delivery.Sequenced : Delivery.Reliable;
            try { Endpoint?.Send(ToConnection(clientId), payload, delivery); }
            catch (ArgumentException tooLong)
            {
                Debug.LogError($"pinhole: {tooLong.Message}");
                // The two sides would disagree from here on.
                if (delivery == Delivery.Reliable) Endpoint.Disconnect(ToConnection(clientId));
            }
        }

        public override NetworkEvent PollEvent(out ulong clientId, out ArraySegment<byte> payload, out float receiveTime)
        {
            clientId = ServerClientId;
            payload = default(ArraySegment<byte>);
            receiveTime = Time.realtimeSinceStartup;
            while (Endpoint != null && Endpoint.Poll(out ConnectionEvent next))
            {
                bool isHost = Endpoint.IsHost;
                clientId = isHost ? idBeforeStart + (ulong)next.Connection : ServerClientId;
                switch (next.Kind)
                {
                    case ConnectionEventKind.Joined:
                        if (isHost) RoomOpened?.Invoke(Endpoint.Code);
                        break;
                    case ConnectionEventKind.Connected:
                        announced.Add(next.Connection);
                        if (isHost) lastId = clientId;
                        return NetworkEvent.Connect;
                    case ConnectionEventKind.Data:
                        payload = next.Data;
                        return NetworkEvent.Data;
                    case ConnectionEventKind.Disconnected:
                        // A client is told at Closed, which also comes if it never connected.
                        if (!announced.Remove(next.Connection) || !isHost) break;
                        if (next.IsError) Debug.LogWarning($"pinhole: client {clientId}: {next.Text}");
                        return NetworkEvent.Disconnect;
                    case ConnectionEventKind.Closed:
                        if (next.IsError) Debug.LogError($"pinhole: {next.Text}");
                        RoomClosed?.Invoke(next.Text);
                        return isHost ? NetworkEvent.TransportFailure : NetworkEvent.Disconnect;
                }
            }
            return NetworkEvent.Nothing;
        }

        public override void DisconnectRemoteClient(ulong clientId)
        {
            announced.Remove(ToConnection(clientId));
            Endpoint?.Disconnect(ToConnection(clientId));
        }

        // Netcode polls no more after this, and runs the game's disconnect callback only if it gets the event.
        public override void DisconnectLocalClient()
        {
            bool wasConnected = announced.Count > 0;
            Shutdown();
            if (wasConnected)
                InvokeOnTransportEvent(NetworkEvent.Disconnect, ServerClientId, default(ArraySegment<byte>), Time.realtimeSinceStartup);
        }

        public override ulong GetCurrentRtt(ulong clientId) =>
            Endpoint == null ? 0 : (ulong)Math.Ceiling(Endpoint.GetRtt(ToConnection(clientId)).TotalMilliseconds);

        /// <summary>The name, path and statistics of a client or of the server, or null if it is gone.</summary>
        public PinholeMember GetMember(ulong clientId) => Endpoint?.GetMember(ToConnection(clientId));

        public override void Shutdown()
        {
            Endpoint?.Dispose();
            Endpoint = null;
            announced.Clear();
        }

        protected virtual void OnApplicationQuit()
        {
            OnDestroy();
            PinholeEndpoint.WaitUntilLeft(QuitTimeout);
        }

        protected virtual void OnDestroy()
        {
            Shutdown();
            Prepared?.Dispose();
            Prepared = null;
        }

        bool Open(bool asHost)
        {
            if (Endpoint != null || (Prepared != null && Prepared.IsHost != asHost)) return false;
            Options.Room = string.IsNullOrEmpty(room) ? null : room;
            Options.Code = Options.Room == null && !asHost ? code ?? "" : null;
            Endpoint = Prepared ?? (asHost ? PinholeEndpoint.Host(server, Options) : PinholeEndpoint.Join(server, Options));
            Prepared = null;
            idBeforeStart = lastId;
            return true;
        }

        // Gives 0, which is never open, for an id that can be no connection's.
        int ToConnection(ulong clientId)
        {
            if (Endpoint != null && !Endpoint.IsHost) return clientId == ServerClientId ? PinholeEndpoint.HostConnection : 0;
            return clientId > idBeforeStart && clientId <= lastId ? (int)(clientId - idBeforeStart) : 0;
        }
    }
}
