using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Threading;
using static Pinhole.PinholeException;

namespace Pinhole
{
    /// <summary>
    /// What a <see cref="PinholeClient"/> and a <see cref="PinholeTunnel"/> share: a place in a room.
    /// Any thread may make any call, but only one at a time may take events. Only calls with a timeout wait.
    /// </summary>
    public abstract unsafe class PinholeSession : IDisposable
    {
        /// <summary>The port of a server whose address names none.</summary>
        public const int DefaultPort = 7840;
        /// <summary>The most members of a room.</summary>
        public const int MaxMembers = 255;
        /// <summary>The longest token, in bytes.</summary>
        public const int MaxToken = 720;

        // Several times as many as there are.
        const int DropReasons = 256;

        readonly ClientHandle handle;
        // Messages are copied here, so that no event points to native memory that may have been freed.
        byte[] received = new byte[PinholeClient.MaxMessage];
        int taking, disposed;

        internal delegate PinholeStatus Starter(
            NativeValues values, byte* server, NativeOptions* options, IntPtr* client, NativeError* error);

        internal PinholeSession(string server, PinholeOptions options, Starter start)
        {
            if (options == null) throw new ArgumentNullException(nameof(options));
            if (Native.pinhole_abi_version() < Native.AbiVersion)
                throw new PinholeException(
                    PinholeStatus.Unsupported, "libpinhole is older than this package; build both from one version", 0);
            using (var values = new NativeValues())
            {
                var error = NativeError.Blank;
                NativeOptions native = options.ToNative(values);
                IntPtr client;
                Check(start(values, values.Text(server, nameof(server)), &native, &client, &error), &error);
                handle = new ClientHandle(client);
            }
        }

        internal ClientHandle Handle =>
            Volatile.Read(ref disposed) == 0 ? handle : throw new ObjectDisposedException(GetType().Name);

        /// <summary>This member's id, or 0 until it has joined.</summary>
        public ulong Id
        {
            get
            {
                var error = NativeError.Blank;
                ulong id;
                return Check(Native.pinhole_get_id(Handle, &id, &error), &error) ? id : 0;
            }
        }

        /// <summary>Takes the next event, if there is one, without waiting.</summary>
        public bool Poll(out PinholeEvent next) => Wait(TimeSpan.Zero, out next);

        /// <summary>Waits for the next event. After <see cref="EventKind.Closed"/> it never waits.</summary>
        public bool Wait(TimeSpan timeout, out PinholeEvent next)
        {
            if (Interlocked.Exchange(ref taking, 1) != 0)
                throw new InvalidOperationException("another thread is taking events; take them on one at a time");
            bool held = false;
            try
            {
                // The event is read after the call, when another thread may have called Dispose.
                Handle.DangerousAddRef(ref held);
                var error = NativeError.Blank;
                var native = new NativeEvent { Size = (uint)sizeof(NativeEvent) };
                uint timeoutMs = NativeValues.Milliseconds(timeout);
                bool found = Check(Native.pinhole_wait(handle, timeoutMs, &native, &error), &error);
                next = default(PinholeEvent);
                if (found) next = new PinholeEvent(&native, Receive(native.Data, (int)native.Length));
                return found;
            }
            finally
            {
                if (held) handle.DangerousRelease();
                Volatile.Write(ref taking, 0);
            }
        }

        ArraySegment<byte> Receive(byte* data, int length)
        {
            if (length > received.Length) received = new byte[Math.Max(length, 2 * received.Length)];
            Marshal.Copy((IntPtr)data, received, 0, length);
            return new ArraySegment<byte>(received, 0, length);
        }

        /// <summary>The other members as of now, which may be ahead of the events taken.</summary>
        public PinholeMember[] GetMembers()
        {
            var error = NativeError.Blank;
            NativeMember* native = stackalloc NativeMember[MaxMembers];
            native->Size = (uint)sizeof(NativeMember);
            UIntPtr count;
            Check(Native.pinhole_get_members(Handle, native, (UIntPtr)MaxMembers, &count, &error), &error);
            var members = new PinholeMember[Math.Min((int)count, MaxMembers)];
            for (int i = 0; i < members.Length; i++) members[i] = new PinholeMember(native + i);
            return members;
        }

        /// <summary>One other member, or null if it is not in the room now.</summary>
        public PinholeMember GetMember(ulong id)
        {
            var error = NativeError.Blank;
            var native = new NativeMember { Size = (uint)sizeof(NativeMember) };
            bool found = Check(Native.pinhole_get_member(Handle, id, &native, &error), &error);
            return found ? new PinholeMember(&native) : null;
        }

        // As GetMember(id).Rtt, without allocating. Zero if that member is not in the room.
        internal TimeSpan GetRtt(ulong id)
        {
            var error = NativeError.Blank;
            var native = new NativeMember { Size = (uint)sizeof(NativeMember) };
            bool found = Check(Native.pinhole_get_member(Handle, id, &native, &error), &error);
            return found ? NativeValues.FromMicroseconds(native.RttUs) : TimeSpan.Zero;
        }

        /// <summary>The room as of now, or null until this member has joined.</summary>
        public PinholeRoom GetRoom()
        {
            var error = NativeError.Blank;
            var native = new NativeRoom { Size = (uint)sizeof(NativeRoom) };
            return Check(Native.pinhole_get_room(Handle, &native, &error), &error) ? new PinholeRoom(&native) : null;
        }

        /// <summary>How many datagrams and messages have been dropped, for each named reason.</summary>
        public Dictionary<string, long> GetDrops()
        {
            var error = NativeError.Blank;
            NativeDrop* native = stackalloc NativeDrop[DropReasons];
            native->Size = (uint)sizeof(NativeDrop);
            UIntPtr count;
            Check(Native.pinhole_get_drops(Handle, native, (UIntPtr)DropReasons, &count, &error), &error);
            var drops = new Dictionary<string, long>();
            for (NativeDrop* drop = native; drop < native + Math.Min((int)count, DropReasons); drop++)
                drops.Add(NativeValues.Read(drop->Reason), (long)drop->Count);
            return drops;
        }

        /// <summary>Lets no newcomer in while the room has this many members. Only the owner may.</summary>
        public void SetLimit(byte limit)
        {
            var error = NativeError.Blank;
            Check(Native.pinhole_set_limit(Handle, limit, &error), &error);
        }

        /// <summary>Lets no newcomer in, or lets them in again. Only the owner may.</summary>
        public void SetLocked(bool locked)
        {
            var error = NativeError.Blank;
            Check(Native.pinhole_set_locked(Handle, locked ? 1u : 0u, &error), &error);
        }

        /// <summary>Removes another member, if it is still there. Only the owner may.</summary>
        public void Remove(ulong member)
        {
            var error = NativeError.Blank;
            Check(Native.pinhole_remove(Handle, member, &error), &error);
        }

        /// <summary>Starts to leave, without waiting. <see cref="EventKind.Closed"/> follows within 3.5 s.</summary>
        public void Leave()
        {
            var error = NativeError.Blank;
            Check(Native.pinhole_leave(Handle, &error), &error);
        }

        /// <summary>
        /// Leaves, waits this long at most for that to finish, and stops the native threads. Past the timeout,
        /// messages under way may be lost, and the server is told once at most. Deriving a secret's key
        /// cannot be cut short, and is waited for. Looking up a host name is not.
        /// </summary>
        public void Close(TimeSpan timeout)
        {
            uint timeoutMs = NativeValues.Milliseconds(timeout);
            if (Interlocked.Exchange(ref disposed, 1) != 0) return;
            handle.TimeoutMs = timeoutMs;
            // This ends another thread's wait, which would keep the handle alive.
            Native.pinhole_leave(handle, null);
            handle.Dispose();
        }

        /// <summary>As <see cref="Close"/> with no time to wait.</summary>
        public void Dispose() => Close(TimeSpan.Zero);
    }
}
