using System;
using System.Collections.Generic;

namespace Pinhole.Connections
{
    // Turns the client's events into those of connections.
    public sealed partial class PinholeEndpoint
    {
        // The client is polled only while this is empty, so it holds at most one event for each connection, and Closed.
        readonly Queue<ConnectionEvent> events = new Queue<ConnectionEvent>();
        ulong ownId;
        bool hasJoined;
        int lastNumber;

        /// <summary>Raised within <see cref="Poll"/> for each event of <see cref="Client"/> but messages, such as a ticket.</summary>
        public event Action<PinholeEvent> RoomEvent;

        /// <summary>How many messages were dropped because they were malformed, overtaken or for no open connection.</summary>
        public long DroppedMessages { get; private set; }

        /// <summary>Takes the next event, if there is one, without waiting. Call it in each frame until it gives false.</summary>
        public bool Poll(out ConnectionEvent next)
        {
            while (events.Count == 0 && !hasEnded)
            {
                if (!Client.Poll(out PinholeEvent taken))
                {
                    // Only now, since an event that was waiting may have settled what a timer is for.
                    RunTimers();
                    break;
                }
                Handle(taken);
                if (taken.Kind != EventKind.Message) RoomEvent?.Invoke(taken);
            }
            return events.TryDequeue(out next);
        }

        void Handle(PinholeEvent taken)
        {
            switch (taken.Kind)
            {
                case EventKind.Joined:
                    ownId = taken.Member;
                    Code = taken.Code.Length > 0 ? taken.Code : null;
                    break;
                case EventKind.Room:
                    HandleRoom(taken.Room);
                    break;
                case EventKind.MemberJoined:
                    // The only member that a guest is told of is the host.
                    if (!IsHost && byMember.Count == 0) Connect(taken.Member);
                    break;
                case EventKind.Message:
                    if (!Receive(taken.Member, taken.Data, taken.Channel != null)) DroppedMessages++;
                    break;
                case EventKind.MemberLeft:
                    Forget(taken.Member, taken.LeaveReason == LeaveReason.TimedOut ? DisconnectReason.TimedOut : DisconnectReason.Left);
                    break;
                case EventKind.ChannelsReset:
                    Forget(taken.Member, DisconnectReason.Reset);
                    break;
                case EventKind.Closed:
                    if (taken.Error == null) End(DisconnectReason.Local, Describe(DisconnectReason.Local));
                    else End(DisconnectReason.Failed, taken.Error.Message, taken.Error.Status);
                    break;
            }
        }

        // The first such event follows the client's Joined, ahead of any member.
        void HandleRoom(PinholeRoom room)
        {
            if (!hasJoined && takesEitherRole) IsHost = room.Host == ownId;
            if (room.Host != 0 && IsHost != (room.Host == ownId))
            {
                // An owner's token or a host's ticket can do that.
                string text = IsHost ? "another member has become the host" : "this player is the room's host, and cannot be a guest";
                End(DisconnectReason.Failed, text, IsHost ? PinholeStatus.HostTaken : PinholeStatus.Options);
            }
            else if (!hasJoined)
            {
                hasJoined = true;
                if (!IsHost) acceptBy = clock.Elapsed + acceptTimeout;
                events.Enqueue(new ConnectionEvent { Kind = ConnectionEventKind.Joined });
            }
        }

        void Connect(ulong host)
        {
            var connection = new Connection { Member = host, Tag = unchecked((uint)Guid.NewGuid().GetHashCode()) };
            byMember.Add(host, connection);
            TrySend(connection, PacketType.Connect);
        }

        // Gives false for a message that is dropped.
        bool Receive(ulong from, ArraySegment<byte> message, bool isReliable)
        {
            if (!Packet.TryRead(message, out Packet packet, out ArraySegment<byte> payload)) return false;
            if (!byMember.TryGetValue(from, out Connection connection))
                return IsHost && isReliable && packet.Type == PacketType.Connect && Accept(from, packet.Tag);
            if (packet.Tag != connection.Tag) return false;
            if (connection.State == ConnectionState.Connecting && packet.Type == PacketType.Accept)
            {
                acceptBy = null;
                Open(connection);
                return true;
            }
            if (connection.State != ConnectionState.Open) return false;
            switch (packet.Type)
            {
                case PacketType.Data:
                    Deliver(connection, payload, isReliable ? Delivery.Reliable : Delivery.Unreliable);
                    return true;
                case PacketType.SequencedData:
                    if (!connection.AcceptSequence(packet.Sequence)) return false;
                    Deliver(connection, payload, Delivery.Sequenced);
                    return true;
                case PacketType.Close:
                    Drop(connection, DisconnectReason.Remote, Describe(DisconnectReason.Remote));
                    return true;
                case PacketType.CloseForBacklog:
                    Drop(connection, DisconnectReason.Backlog, $"this game could not keep up with the messages of {OtherSide}");
                    return true;
                default:
                    return false;
            }
        }

        bool Accept(ulong guest, uint tag)
        {
            var connection = new Connection { Member = guest, Tag = tag };
            // The backlog can be full of what was sent to this member's last process. The guest then times out.
            if (!TrySend(connection, PacketType.Accept)) return false;
            byMember.Add(guest, connection);
            Open(connection);
            return true;
        }

        void Open(Connection connection)
        {
            connection.State = ConnectionState.Open;
            connection.Number = checked(++lastNumber);
            open.Add(connection.Number, connection);
            events.Enqueue(new ConnectionEvent { Kind = ConnectionEventKind.Connected, Connection = connection.Number });
        }

        void Deliver(Connection from, ArraySegment<byte> payload, Delivery delivery) => events.Enqueue(
            new ConnectionEvent { Kind = ConnectionEventKind.Data, Connection = from.Number, Data = payload, Delivery = delivery });
    }
}
