using System;
using System.Runtime.InteropServices;

namespace Pinhole
{
    // Keeps the native client alive during calls. Its finalizer stops the threads of one that was
    // never disposed of, also when Unity reloads its domain.
    internal sealed unsafe class ClientHandle : SafeHandle
    {
        public uint TimeoutMs;

        public ClientHandle(IntPtr client) : base(IntPtr.Zero, true) => SetHandle(client);

        public override bool IsInvalid => handle == IntPtr.Zero;

        protected override bool ReleaseHandle() =>
            Native.pinhole_destroy(handle, TimeoutMs, null) == PinholeStatus.Ok;
    }
}
