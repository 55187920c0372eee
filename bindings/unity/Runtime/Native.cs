using System;
using System.Runtime.InteropServices;

namespace Pinhole
{
    // The functions of pinhole.h.
    internal static unsafe class Native
    {
        // There the static library is linked into the game itself.
#if (UNITY_IOS || UNITY_TVOS || UNITY_VISIONOS) && !UNITY_EDITOR
        const string Library = "__Internal";
#else
        const string Library = "pinhole";
#endif

        public const int AbiVersion = 2;
        public const int NameSize = 72;
        public const int TextSize = 512;
        public const int PropertyBufferSize = 16448;

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern uint pinhole_abi_version();

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_start(
            byte* server, NativeOptions* options, IntPtr* client, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_start_list(
            byte* server, NativeOptions* options, IntPtr* client, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_tunnel_host(
            byte* server, NativeOptions* options, byte** to, UIntPtr toCount,
            IntPtr* client, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_tunnel_join(
            byte* server, NativeOptions* options, byte** listen, UIntPtr listenCount,
            IntPtr* client, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_leave(
            ClientHandle client, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_destroy(
            IntPtr client, uint timeoutMs, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_wait(
            ClientHandle client, uint timeoutMs, NativeEvent* next, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_broadcast(
            ClientHandle client, byte* data, UIntPtr length, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_send(
            ClientHandle client, ulong* to, UIntPtr toCount, byte* data, UIntPtr length, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_broadcast_reliable(
            ClientHandle client, uint channel, byte* data, UIntPtr length, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_send_reliable(
            ClientHandle client, ulong* to, UIntPtr toCount, uint channel,
            byte* data, UIntPtr length, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_wait_for_space(
            ClientHandle client, ulong member, uint timeoutMs, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_flush(
            ClientHandle client, uint timeoutMs, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_get_id(
            ClientHandle client, ulong* id, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_get_members(
            ClientHandle client, NativeMember* members, UIntPtr capacity, UIntPtr* count, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_get_member(
            ClientHandle client, ulong id, NativeMember* member, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_get_drops(
            ClientHandle client, NativeDrop* drops, UIntPtr capacity, UIntPtr* count, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_get_room(
            ClientHandle client, NativeRoom* room, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_set_limit(
            ClientHandle client, uint limit, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_set_locked(
            ClientHandle client, uint locked, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_remove(
            ClientHandle client, ulong member, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_hand_over(
            ClientHandle client, ulong member, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_get_invitation(
            ClientHandle client, byte* text, UIntPtr capacity, UIntPtr* length, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_get_time(
            ClientHandle client, ulong* timeUs, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_get_property(
            ClientHandle client, ulong member, byte* key,
            byte* value, UIntPtr capacity, UIntPtr* length, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_get_properties(
            ClientHandle client, ulong member, NativeProperty* properties, UIntPtr capacity, UIntPtr* count,
            byte* buffer, UIntPtr bufferCapacity, UIntPtr* length, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_change_room_properties(
            ClientHandle client, NativeEdit* edits, UIntPtr editCount, ulong* change, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_change_own_properties(
            ClientHandle client, NativeEdit* edits, UIntPtr editCount, ulong* change, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_set_room_property(
            ClientHandle client, byte* key, byte* value, UIntPtr length, ulong* change, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_set_own_property(
            ClientHandle client, byte* key, byte* value, UIntPtr length, ulong* change, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_tunnel_get_addresses(
            ClientHandle client, NativeAddress* addresses,
            UIntPtr capacity, UIntPtr* count, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_tunnel_get_host_ports(
            ClientHandle client, UIntPtr* count, NativeError* error);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        public static extern PinholeStatus pinhole_tunnel_get_guest_ip(
            ClientHandle client, ulong member, NativeAddress* address, NativeError* error);
    }
}
