using System;

namespace Pinhole.Connections
{
    internal enum ConnectionState
    {
        // A guest's, until the host has accepted it.
        Connecting,
        Open,
        // The game is done with it, but the other member is still in the room.
        Closing,
    }

    // What an endpoint keeps about one other member, from its Connect until it leaves or its channels are reset.
    internal sealed class Connection
    {
        public ulong Member;
        public uint Tag;
        public int Number;
        public ConnectionState State;
        // The closing packet, while the backlog has no space for it.
        public PacketType? UnsentClose;
        // When a guest whose connection is closing is to be removed from the room, on the endpoint's clock.
        public TimeSpan? RemoveAt;

        uint lastSent, lastReceived;

        public uint NextSequence() => unchecked(++lastSent);

        // Says whether this is the latest so far. The numbers wrap around.
        public bool AcceptSequence(uint sequence)
        {
            if (unchecked((int)(sequence - lastReceived)) <= 0) return false;
            lastReceived = sequence;
            return true;
        }
    }
}
