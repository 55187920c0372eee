using System;
using System.Buffers.Binary;

namespace Pinhole.Connections
{
    // Shipped games speak this, so no number may change. A receiver drops a type that it does not know.
    internal enum PacketType : byte
    {
        // From a guest to the host, which answers with Accept.
        Connect = 1,
        Accept = 2,
        // These two follow the last reliable message.
        Close = 3,
        CloseForBacklog = 4,
        Data = 5,
        SequencedData = 6,
    }

    // One pinhole message of a connection: a type, a 32-bit tag, in SequencedData a 32-bit sequence number, and the
    // payload. Numbers are little-endian. All that is reliable goes on one channel, so that nothing overtakes Close.
    internal struct Packet
    {
        public const byte Channel = 0;
        public const int HeaderSize = 5, SequencedHeaderSize = 9;

        public PacketType Type;
        // The guest draws it. A game that is started again keeps its member's id, and the other side may send to
        // that id before it has polled the news. The tag keeps such a message out of the new connection.
        public uint Tag;
        public uint Sequence;

        public int Size => Type == PacketType.SequencedData ? SequencedHeaderSize : HeaderSize;

        public static bool TryRead(ArraySegment<byte> message, out Packet packet, out ArraySegment<byte> payload)
        {
            packet = default(Packet);
            payload = default(ArraySegment<byte>);
            if (message.Count < HeaderSize) return false;
            packet.Type = (PacketType)message.Array[message.Offset];
            if (message.Count < packet.Size) return false;
            packet.Tag = ReadNumber(message, 1);
            if (packet.Type == PacketType.SequencedData) packet.Sequence = ReadNumber(message, HeaderSize);
            payload = message.Slice(packet.Size);
            return true;
        }

        // Replaces the buffer if it is too short.
        public ReadOnlySpan<byte> Write(ReadOnlySpan<byte> payload, ref byte[] buffer)
        {
            int length = Size + payload.Length;
            if (length > buffer.Length) buffer = new byte[Math.Max(length, 2 * buffer.Length)];
            buffer[0] = (byte)Type;
            BinaryPrimitives.WriteUInt32LittleEndian(buffer.AsSpan(1), Tag);
            if (Type == PacketType.SequencedData)
                BinaryPrimitives.WriteUInt32LittleEndian(buffer.AsSpan(HeaderSize), Sequence);
            payload.CopyTo(buffer.AsSpan(Size));
            return new ReadOnlySpan<byte>(buffer, 0, length);
        }

        static uint ReadNumber(ArraySegment<byte> message, int at) =>
            BinaryPrimitives.ReadUInt32LittleEndian(message.AsSpan(at));
    }
}
