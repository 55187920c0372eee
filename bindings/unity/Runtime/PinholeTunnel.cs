using System;
using System.Net;
using static Pinhole.PinholeException;

namespace Pinhole
{
    /// <summary>
    /// One end of a tunnel, which carries a game's own UDP traffic through a star whether or not it is polled. It
    /// has no events of messages, channels or tickets. In a named room it joins again by itself.
    /// </summary>
    public sealed unsafe class PinholeTunnel : PinholeSession
    {
        /// <summary>The longest datagram that a tunnel carries.</summary>
        public const int MaxTunnelDatagram = 8192;
        /// <summary>The most addresses of one tunnel.</summary>
        public const int MaxTunnelPorts = 64;

        PinholeTunnel(string server, PinholeOptions options, Starter start) : base(server, options, start) { }

        /// <summary>
        /// Becomes the host, whose guests reach these addresses and no others. Like
        /// <see cref="PinholeClient.Start"/>, it returns at once.
        /// </summary>
        public static PinholeTunnel Host(string server, PinholeOptions options, params IPEndPoint[] to) =>
            new PinholeTunnel(server, options, (values, name, native, client, error) => Native.pinhole_tunnel_host(
                name, native, values.Texts(to, nameof(to)), (UIntPtr)to.Length, client, error));

        /// <summary>
        /// Becomes a guest. What arrives at the first of these addresses goes to the host's first, and so on. Port 0
        /// takes a free one. Like <see cref="PinholeClient.Start"/>, it returns at once.
        /// </summary>
        public static PinholeTunnel Join(string server, PinholeOptions options, params IPEndPoint[] listen) =>
            new PinholeTunnel(server, options, (values, name, native, client, error) => Native.pinhole_tunnel_join(
                name, native, values.Texts(listen, nameof(listen)), (UIntPtr)listen.Length, client, error));

        /// <summary>How many addresses the host forwards to. On a guest, 0 until it has met the host.</summary>
        public int HostPorts
        {
            get
            {
                var error = NativeError.Blank;
                UIntPtr count;
                return Check(Native.pinhole_tunnel_get_host_ports(Handle, &count, &error), &error) ? (int)count : 0;
            }
        }

        /// <summary>
        /// The addresses that a guest listens on, or that a host forwards to, in the order given. There may be none
        /// until <see cref="EventKind.Joined"/>.
        /// </summary>
        public IPEndPoint[] GetAddresses()
        {
            var error = NativeError.Blank;
            NativeAddress* native = stackalloc NativeAddress[MaxTunnelPorts];
            native->Size = (uint)sizeof(NativeAddress);
            UIntPtr count;
            Check(Native.pinhole_tunnel_get_addresses(Handle, native, (UIntPtr)MaxTunnelPorts, &count, &error), &error);
            var addresses = new IPEndPoint[Math.Min((int)count, MaxTunnelPorts)];
            for (int i = 0; i < addresses.Length; i++)
                addresses[i] = new IPEndPoint(Ip(native + i), (int)native[i].Port);
            return addresses;
        }

        /// <summary>On the host, the loopback address from which the game sees this guest, or null.</summary>
        public IPAddress GetGuestIp(ulong member)
        {
            var error = NativeError.Blank;
            var native = new NativeAddress { Size = (uint)sizeof(NativeAddress) };
            bool found = Check(Native.pinhole_tunnel_get_guest_ip(Handle, member, &native, &error), &error);
            return found ? Ip(&native) : null;
        }

        static IPAddress Ip(NativeAddress* address) => IPAddress.Parse(NativeValues.Read(address->Ip));
    }
}
