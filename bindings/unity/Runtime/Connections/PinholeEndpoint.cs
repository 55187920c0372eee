using System;
using System.Collections.Generic;
using System.Diagnostics;

namespace Pinhole.Connections
{
    /// <summary>
    /// The host of a star, with a numbered connection to each guest, or a guest with its one connection to the host.
    /// Use it on one thread, and poll it in each frame. Sending and receiving allocate nothing.
    /// </summary>
    public sealed partial class PinholeEndpoint : IDisposable
    {
        /// <summary>The number of a guest's connection. A host numbers its own from 1, and uses none twice.</summary>
        public const int HostConnection = 1;
        /// <summary>The longest reliable message, in bytes.</summary>
        public const int MaxReliableMessage = PinholeClient.MaxReliableMessage - Packet.HeaderSize;
        /// <summary>The longest unreliable or sequenced message.</summary>
        public const int MaxUnreliableMessage = PinholeClient.MaxMessage - Packet.SequencedHeaderSize;
        /// <summary>The longest unreliable or sequenced message that always travels in one datagram.</summary>
        public const int MaxUnsplitMessage = PinholeClient.MaxUnsplitMessage - Packet.SequencedHeaderSize;

        // Four times a client's own, because an engine cannot wait, and so the limit ends the connection.
        const uint DefaultBacklog = 8 << 20;
        // A host answers only when it polls, so this leaves it time to load a scene.
        static readonly TimeSpan DefaultAcceptTimeout = TimeSpan.FromSeconds(15);

        // Every connection, and the open ones. The room's size bounds both.
        readonly Dictionary<ulong, Connection> byMember = new Dictionary<ulong, Connection>();
        readonly Dictionary<int, Connection> open = new Dictionary<int, Connection>();
        readonly Stopwatch clock = Stopwatch.StartNew();
        readonly TimeSpan acceptTimeout;
        // Only a quick match leaves it to the server who the host is.
        readonly bool takesEitherRole;
        byte[] sendBuffer = new byte[PinholeClient.MaxMessage];
        bool isDisposed;

        PinholeEndpoint(string server, PinholeOptions options)
        {
            if (options.HostMigration || options.Volunteer)
                throw new ArgumentException("connections cannot move to another host; turn host migration off", nameof(options));
            if (options.ReliableBacklog == 0) options.ReliableBacklog = DefaultBacklog;
            acceptTimeout = options.JoinTimeout > TimeSpan.Zero ? options.JoinTimeout : DefaultAcceptTimeout;
            takesEitherRole = options.QuickMatch && options.Role == StarRole.Host;
            Client = PinholeClient.Start(server, options);
        }

        /// <summary>
        /// Starts to host, and returns at once. It creates a room with a code, unless the options name a room.
        /// </summary>
        public static PinholeEndpoint Host(string server, PinholeOptions options)
        {
            options = WithRole(options, StarRole.Host);
            if (options.QuickMatch)
                throw new ArgumentException("a match may make this player a guest; call QuickMatch", nameof(options));
            return new PinholeEndpoint(server, options) { IsHost = true };
        }

        /// <summary>
        /// Starts to connect to the host of the room that the options give, and returns at once. An invitation goes in
        /// <see cref="PinholeOptions.Code"/>, and names the server too if that is given as an empty string.
        /// </summary>
        public static PinholeEndpoint Join(string server, PinholeOptions options)
        {
            options = WithRole(options, StarRole.Guest);
            if (options.Code == null && options.Room == null && !options.QuickMatch)
                throw new ArgumentException("no room is given; set Code, Room or QuickMatch", nameof(options));
            return new PinholeEndpoint(server, options);
        }

        /// <summary>
        /// Starts to connect to the host of a public room that fits, or else to host a new one, and returns at once.
        /// <see cref="IsHost"/> tells which from <see cref="ConnectionEventKind.Joined"/> on.
        /// </summary>
        public static PinholeEndpoint QuickMatch(string server, PinholeOptions options)
        {
            options = WithRole(options, StarRole.Host);
            options.QuickMatch = true;
            return new PinholeEndpoint(server, options);
        }

        static PinholeOptions WithRole(PinholeOptions options, StarRole role)
        {
            PinholeOptions copy = (options ?? throw new ArgumentNullException(nameof(options))).ShallowCopy();
            copy.Role = role;
            return copy;
        }

        /// <summary>
        /// The client below, for the room's lock, limit, properties and clock. Do not poll it, send on it or dispose of it.
        /// </summary>
        public PinholeClient Client { get; }

        /// <summary>Whether this is the host.</summary>
        public bool IsHost { get; private set; }

        /// <summary>What friends join by. It is null until this has joined, and in a named room.</summary>
        public string Code { get; private set; }

        /// <summary>The server, its key and this room as one string for friends. It is null until this has joined.</summary>
        public string Invitation => isDisposed ? null : Client.GetInvitation();

        /// <summary>The numbers of the open connections. Copy them if you poll, send or disconnect while you go through them.</summary>
        public IReadOnlyCollection<int> Connections => open.Keys;

        /// <summary>Whether this connection is open.</summary>
        public bool IsConnected(int connection) => open.ContainsKey(connection);

        /// <summary>The name, path and statistics of the other side, or null if it is gone.</summary>
        public PinholeMember GetMember(int connection) =>
            open.TryGetValue(connection, out Connection found) ? Client.GetMember(found.Member) : null;

        /// <summary>The round-trip time, or zero if the other side is gone. Unlike GetMember, it allocates nothing.</summary>
        public TimeSpan GetRtt(int connection) =>
            open.TryGetValue(connection, out Connection found) ? Client.GetRtt(found.Member) : TimeSpan.Zero;

        /// <summary>Whether the connection is open, and its backlog has space for another reliable message of any length.</summary>
        public bool HasSpace(int connection) => open.TryGetValue(connection, out Connection found) && HasSpace(found);

        /// <summary>
        /// Sends a message, or gives false if the connection has ended. A reliable message for which the backlog has no
        /// space ends it, with <see cref="DisconnectReason.Backlog"/>. To wait instead, ask <see cref="HasSpace(int)"/>
        /// first. The backlog is <see cref="PinholeOptions.ReliableBacklog"/>, and here 8 MiB by default.
        /// </summary>
        /// <exception cref="ArgumentException">The message is too long. The connection stays open.</exception>
        public bool Send(int connection, ReadOnlySpan<byte> message, Delivery delivery)
        {
            if (delivery < Delivery.Reliable || delivery > Delivery.Sequenced)
                throw new ArgumentOutOfRangeException(nameof(delivery));
            int limit = delivery == Delivery.Reliable ? MaxReliableMessage : MaxUnreliableMessage;
            if (message.Length > limit)
                throw new ArgumentException(
                    $"a message of {message.Length} bytes is too long; split it into messages of at most {limit}", nameof(message));
            if (!open.TryGetValue(connection, out Connection to)) return false;

            var packet = new Packet { Type = PacketType.Data, Tag = to.Tag };
            if (delivery == Delivery.Sequenced)
            {
                packet.Type = PacketType.SequencedData;
                packet.Sequence = to.NextSequence();
            }
            if (delivery != Delivery.Reliable) return Client.Send(to.Member, packet.Write(message, ref sendBuffer));
            if (HasSpace(to)) return Client.SendReliable(to.Member, Packet.Channel, packet.Write(message, ref sendBuffer));
            Close(to, PacketType.CloseForBacklog, DisconnectReason.Backlog);
            return false;
        }

        /// <summary>
        /// Closes a connection, unless it has ended already. The other side first gets the reliable messages sent so far,
        /// for which a guest has 10 s and a host 2 s. <see cref="ConnectionEventKind.Disconnected"/> follows here too.
        /// </summary>
        public void Disconnect(int connection)
        {
            if (open.TryGetValue(connection, out Connection found)) Close(found, PacketType.Close, DisconnectReason.Local);
        }

        /// <summary>
        /// Closes every connection and leaves the room, without waiting. Another thread goes on delivering the reliable
        /// messages for up to 2 s. No more events come, and no connection is open.
        /// </summary>
        public void Dispose()
        {
            if (isDisposed) return;
            isDisposed = hasEnded = true;
            foreach (Connection connection in open.Values) TrySend(connection, PacketType.Close);
            open.Clear();
            events.Clear();
            BackgroundLeave.Start(Client);
        }

        /// <summary>
        /// Waits until all endpoints that were disposed of have left, and says whether that came in time. It takes two
        /// round trips as a rule. Call it before an engine ends the process, or the others may see a timeout.
        /// </summary>
        public static bool WaitUntilLeft(TimeSpan timeout) => BackgroundLeave.WaitForAll(timeout);

        bool HasSpace(Connection connection) => Client.WaitForSpace(connection.Member, TimeSpan.Zero);

        // Sends a packet that has no payload. Gives false if the backlog has no space for it.
        bool TrySend(Connection to, PacketType type)
        {
            if (!HasSpace(to)) return false;
            var packet = new Packet { Type = type, Tag = to.Tag };
            Client.SendReliable(to.Member, Packet.Channel, packet.Write(ReadOnlySpan<byte>.Empty, ref sendBuffer));
            return true;
        }
    }
}
