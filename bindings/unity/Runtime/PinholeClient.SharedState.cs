using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using static Pinhole.PinholeException;

namespace Pinhole
{
    // The properties of the room and of its members, and the room's clock.
    public sealed unsafe partial class PinholeClient
    {
        /// <summary>The limit on a room's properties. A member's is lower.</summary>
        public const int MaxProperties = 64;

        // Most properties fit, so one call is enough for them.
        const int UsualCount = 16, UsualValueSize = 256;

        /// <summary>
        /// The time since the room was opened, which never runs backwards, or null until this member has joined.
        /// It is at its most accurate from a second after the first call, so call it once on joining.
        /// </summary>
        public TimeSpan? GetTime()
        {
            var error = NativeError.Blank;
            ulong time;
            bool found = Check(Native.pinhole_get_time(Handle, &time, &error), &error);
            return found ? NativeValues.FromMicroseconds(time) : (TimeSpan?)null;
        }

        /// <summary>
        /// Asks the server for a change, and does not wait. Gives the number with which
        /// <see cref="EventKind.ChangeDone"/> tells the outcome, or 0 while this member is not in the room.
        /// </summary>
        public ulong ChangeProperties(PropertyChange change)
        {
            if (change == null) throw new ArgumentNullException(nameof(change));
            using (var values = new NativeValues())
            {
                var error = NativeError.Blank;
                NativeEdit* edits = change.ToNative(values);
                ulong id;
                PinholeStatus status = change.IsOwn
                    ? Native.pinhole_change_own_properties(Handle, edits, (UIntPtr)change.Count, &id, &error)
                    : Native.pinhole_change_room_properties(Handle, edits, (UIntPtr)change.Count, &id, &error);
                return Sent(status, &error) ? id : 0;
            }
        }

        /// <summary>As <see cref="ChangeProperties"/>, to set one of the room's.</summary>
        public ulong SetRoomProperty(string key, ReadOnlySpan<byte> value) => Set(false, key, value);

        /// <summary>Likewise with text, which is stored as UTF-8.</summary>
        public ulong SetRoomProperty(string key, string value) => Set(false, key, NativeValues.Utf8(value, nameof(value)));

        /// <summary>As <see cref="ChangeProperties"/>, to set one of this member's own.</summary>
        public ulong SetOwnProperty(string key, ReadOnlySpan<byte> value) => Set(true, key, value);

        /// <summary>Likewise with text, which is stored as UTF-8.</summary>
        public ulong SetOwnProperty(string key, string value) => Set(true, key, NativeValues.Utf8(value, nameof(value)));

        /// <summary>One of the room's as of now, which may be ahead of the events taken, or null if it has no value.</summary>
        public byte[] GetRoomProperty(string key) => GetMemberProperty(0, key);

        /// <summary>Likewise one of this or another member's. As in an event, 0 stands for the room.</summary>
        public byte[] GetMemberProperty(ulong member, string key)
        {
            using (var values = new NativeValues())
            {
                var error = NativeError.Blank;
                byte* name = values.Text(key, nameof(key));
                var length = (UIntPtr)UsualValueSize;
                // The value may have grown again by the next call.
                while (true)
                {
                    var value = (byte*)values.Allocate((int)length);
                    PinholeStatus status = Native.pinhole_get_property(Handle, member, name, value, length, &length, &error);
                    if (status != PinholeStatus.BufferTooSmall)
                        return Check(status, &error) ? NativeValues.Read(value, length) : null;
                }
            }
        }

        /// <summary>All of the room's, as of one moment.</summary>
        public Dictionary<string, byte[]> GetRoomProperties() => GetMemberProperties(0);

        /// <summary>Likewise those of this or another member. One who is not in the room has none.</summary>
        public Dictionary<string, byte[]> GetMemberProperties(ulong member)
        {
            using (var values = new NativeValues())
            {
                var error = NativeError.Blank;
                UIntPtr count = (UIntPtr)UsualCount, length = (UIntPtr)(UsualCount * UsualValueSize);
                // They may have grown again by the next call.
                while (true)
                {
                    int capacity = (int)count;
                    var native = (NativeProperty*)values.Allocate(capacity * sizeof(NativeProperty));
                    var buffer = (byte*)values.Allocate((int)length);
                    native->Size = (uint)sizeof(NativeProperty);
                    PinholeStatus status = Native.pinhole_get_properties(
                        Handle, member, native, count, &count, buffer, length, &length, &error);
                    if (status == PinholeStatus.BufferTooSmall || (int)count > capacity) continue;
                    Check(status, &error);
                    var properties = new Dictionary<string, byte[]>();
                    for (NativeProperty* it = native; it < native + (int)count; it++)
                        properties[NativeValues.Read(it->Key)] = NativeValues.Read(it->Value, it->Length);
                    return properties;
                }
            }
        }

        ulong Set(bool isOwn, string key, ReadOnlySpan<byte> value)
        {
            using (var values = new NativeValues())
                fixed (byte* data = &MemoryMarshal.GetReference(value))
                {
                    var error = NativeError.Blank;
                    byte* name = values.Text(key, nameof(key));
                    ulong id;
                    PinholeStatus status = isOwn
                        ? Native.pinhole_set_own_property(Handle, name, data, (UIntPtr)value.Length, &id, &error)
                        : Native.pinhole_set_room_property(Handle, name, data, (UIntPtr)value.Length, &id, &error);
                    return Sent(status, &error) ? id : 0;
                }
        }
    }
}
