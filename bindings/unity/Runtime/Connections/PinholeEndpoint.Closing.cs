using System;
using System.Linq;

namespace Pinhole.Connections
{
    // How connections and endpoints end.
    public sealed partial class PinholeEndpoint
    {
        // A guest leaves when it polls the closing packet. One that has not by then is removed, to free its seat.
        static readonly TimeSpan LeaveTimeout = TimeSpan.FromSeconds(10);

        // When a guest that no host has accepted gives up.
        TimeSpan? acceptBy;
        bool hasEnded;

        string OtherSide => IsHost ? "the guest" : "the host";

        string Describe(DisconnectReason reason)
        {
            switch (reason)
            {
                case DisconnectReason.Remote: return $"{OtherSide} has closed the connection";
                case DisconnectReason.Left: return $"{OtherSide} has left the room";
                case DisconnectReason.TimedOut: return $"nothing has been heard from {OtherSide} for too long";
                case DisconnectReason.Reset: return $"{OtherSide} has started its game again, or was cut off for too long";
                case DisconnectReason.Backlog: return $"{OtherSide} could not keep up with this game's messages";
                default: return "this game has closed the connection";
            }
        }

        // Ends an open connection, and tells the other side.
        void Close(Connection connection, PacketType packet, DisconnectReason reason)
        {
            if (!TrySend(connection, packet)) connection.UnsentClose = packet;
            Drop(connection, reason, Describe(reason));
        }

        // The member has no connection any more, and may make a new one.
        void Forget(ulong member, DisconnectReason reason)
        {
            if (byMember.Remove(member, out Connection connection) && connection.State != ConnectionState.Closing)
                Drop(connection, reason, Describe(reason));
        }

        // Ends a connection for the game. A guest ends with it.
        void Drop(Connection connection, DisconnectReason reason, string text)
        {
            if (IsHost)
            {
                ReportDisconnected(connection, new ConnectionEvent { Reason = reason, Text = text });
                connection.RemoveAt = clock.Elapsed + LeaveTimeout;
            }
            else End(reason, text);
        }

        void End(DisconnectReason reason, string text, PinholeStatus status = PinholeStatus.Ok)
        {
            hasEnded = true;
            var closed = new ConnectionEvent { Kind = ConnectionEventKind.Closed, Reason = reason, Status = status, Text = text };
            foreach (Connection connection in open.Values.ToArray()) ReportDisconnected(connection, closed);
            events.Enqueue(closed);
            Client.Leave();
        }

        void ReportDisconnected(Connection connection, ConnectionEvent cause)
        {
            connection.State = ConnectionState.Closing;
            open.Remove(connection.Number);
            cause.Kind = ConnectionEventKind.Disconnected;
            cause.Connection = connection.Number;
            events.Enqueue(cause);
        }

        void RunTimers()
        {
            TimeSpan now = clock.Elapsed;
            if (now >= acceptBy) End(DisconnectReason.TimedOut, "no host has answered in this room; check that its game is running");
            if (!IsHost || byMember.Count == open.Count) return;
            foreach (Connection connection in byMember.Values)
            {
                if (connection.UnsentClose != null && TrySend(connection, connection.UnsentClose.Value)) connection.UnsentClose = null;
                if (now >= connection.RemoveAt)
                {
                    connection.RemoveAt = null;
                    Remove(connection.Member);
                }
            }
        }

        void Remove(ulong guest)
        {
            try { Client.Remove(guest); }
            catch (PinholeException refusal) when (refusal.Status == PinholeStatus.NotOwner || refusal.Status == PinholeStatus.NotInRoom)
            {
                // The host of a named room is seldom its owner. The guest keeps its seat, and what it sends is dropped.
            }
        }
    }
}
