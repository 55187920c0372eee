using System;
using System.Runtime.InteropServices;
using static Pinhole.PinholeException;

namespace Pinhole
{
    /// <summary>A member of a room, which sends and receives messages without allocating.</summary>
    public sealed unsafe partial class PinholeClient : PinholeSession
    {
        /// <summary>The longest unreliable message, in bytes.</summary>
        public const int MaxMessage = 8192;
        /// <summary>The longest unreliable message that always travels in one datagram.</summary>
        public const int MaxUnsplitMessage = 1100;
        /// <summary>The longest reliable message.</summary>
        public const int MaxReliableMessage = 1048576;
        /// <summary>The most rooms on one page of a list.</summary>
        public const int MaxPage = 50;

        // Two addresses and two names of the greatest length, with every byte escaped, take less.
        const int InvitationSize = 4096;

        PinholeClient(string server, PinholeOptions options, Starter start) : base(server, options, start) { }

        /// <summary>
        /// Starts to join, and returns at once. The first event is <see cref="EventKind.Joined"/> or
        /// <see cref="EventKind.Closed"/>. The server is host, host:port, a ws:// or wss:// URL, or an invitation.
        /// </summary>
        public static PinholeClient Start(string server, PinholeOptions options) => new PinholeClient(
            server, options, (_, name, native, client, error) => Native.pinhole_start(name, native, client, error));

        /// <summary>
        /// Starts to ask for a page of the public rooms, joins none, and returns at once. The events are
        /// <see cref="EventKind.Rooms"/> and then <see cref="EventKind.Closed"/>, or only the latter with the reason.
        /// </summary>
        public static PinholeClient StartList(string server, PinholeOptions options) => new PinholeClient(
            server, options, (_, name, native, client, error) => Native.pinhole_start_list(name, native, client, error));

        /// <summary>
        /// One string for a friend to give as the server, or null until this member has joined. It holds the server,
        /// its key, the room and the game, and never a password.
        /// </summary>
        public string GetInvitation()
        {
            var error = NativeError.Blank;
            byte* text = stackalloc byte[InvitationSize];
            UIntPtr length;
            bool found = Check(Native.pinhole_get_invitation(Handle, text, (UIntPtr)InvitationSize, &length, &error), &error);
            return found ? NativeValues.Read(text) : null;
        }

        /// <summary>
        /// Makes another member the owner. In a created star, or one with host migration, that member also becomes
        /// the host, so it must have <see cref="PinholeMember.MayHost"/>. Only the owner may.
        /// </summary>
        public void HandOver(ulong member)
        {
            var error = NativeError.Blank;
            Check(Native.pinhole_hand_over(Handle, member, &error), &error);
        }

        /// <summary>
        /// Sends an unreliable message to every other member. It may be lost or overtaken, but never arrives
        /// twice. Gives false while this member is not in the room.
        /// </summary>
        public bool Broadcast(ReadOnlySpan<byte> message)
        {
            var error = NativeError.Blank;
            fixed (byte* data = &MemoryMarshal.GetReference(message))
                return Sent(Native.pinhole_broadcast(Handle, data, (UIntPtr)message.Length, &error), &error);
        }

        /// <summary>As <see cref="Broadcast"/>, to one member.</summary>
        public bool Send(ulong to, ReadOnlySpan<byte> message) => Send(new ReadOnlySpan<ulong>(&to, 1), message);

        /// <summary>As <see cref="Broadcast"/>, to these members. Those who have left are skipped.</summary>
        public bool Send(ReadOnlySpan<ulong> to, ReadOnlySpan<byte> message)
        {
            var error = NativeError.Blank;
            fixed (ulong* ids = &MemoryMarshal.GetReference(to))
            fixed (byte* data = &MemoryMarshal.GetReference(message))
                return Sent(
                    Native.pinhole_send(Handle, ids, (UIntPtr)to.Length, data, (UIntPtr)message.Length, &error),
                    &error);
        }

        /// <summary>
        /// Sends a message that every other member gets once, after all earlier ones on this channel. Gives false
        /// while this member is not in the room. If one of them is too far behind, nobody is sent anything, and a
        /// <see cref="PinholeException"/> with <see cref="PinholeStatus.Backlog"/> names it.
        /// </summary>
        public bool BroadcastReliable(byte channel, ReadOnlySpan<byte> message)
        {
            var error = NativeError.Blank;
            fixed (byte* data = &MemoryMarshal.GetReference(message))
                return Sent(
                    Native.pinhole_broadcast_reliable(Handle, channel, data, (UIntPtr)message.Length, &error), &error);
        }

        /// <summary>As <see cref="BroadcastReliable"/>, to one member.</summary>
        public bool SendReliable(ulong to, byte channel, ReadOnlySpan<byte> message) =>
            SendReliable(new ReadOnlySpan<ulong>(&to, 1), channel, message);

        /// <summary>As <see cref="BroadcastReliable"/>, to these members. Those who have left are skipped.</summary>
        public bool SendReliable(ReadOnlySpan<ulong> to, byte channel, ReadOnlySpan<byte> message)
        {
            var error = NativeError.Blank;
            fixed (ulong* ids = &MemoryMarshal.GetReference(to))
            fixed (byte* data = &MemoryMarshal.GetReference(message))
                return Sent(
                    Native.pinhole_send_reliable(
                        Handle, ids, (UIntPtr)to.Length, channel, data, (UIntPtr)message.Length, &error),
                    &error);
        }

        /// <summary>
        /// Waits until this member would cause no <see cref="PinholeStatus.Backlog"/>, and says whether that came
        /// in time. With a timeout of zero it only asks.
        /// </summary>
        public bool WaitForSpace(ulong member, TimeSpan timeout)
        {
            var error = NativeError.Blank;
            uint timeoutMs = NativeValues.Milliseconds(timeout);
            return Check(Native.pinhole_wait_for_space(Handle, member, timeoutMs, &error), &error);
        }

        /// <summary>
        /// Waits until every reliable message is acknowledged and every change of properties is answered, and says
        /// whether that came in time.
        /// </summary>
        public bool Flush(TimeSpan timeout)
        {
            var error = NativeError.Blank;
            return Check(Native.pinhole_flush(Handle, NativeValues.Milliseconds(timeout), &error), &error);
        }

        // A membership can end between a frame's last event and its sends, which is no mistake of the game's.
        static bool Sent(PinholeStatus status, NativeError* error) =>
            status != PinholeStatus.NotInRoom && Check(status, error);
    }
}
