using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Text;
using System.Threading;

namespace Pinhole
{
    // Converts strings, bytes and times. An instance owns the copies that it makes for one call.
    internal sealed unsafe class NativeValues : IDisposable
    {
        const long TicksPerMicrosecond = 10;

        static readonly UTF8Encoding StrictUtf8 = new UTF8Encoding(false, true);

        readonly List<IntPtr> blocks = new List<IntPtr>();

        public static string Read(byte* text)
        {
            int length = 0;
            while (text[length] != 0) length++;
            return length == 0 ? "" : Encoding.UTF8.GetString(text, length);
        }

        public static byte[] Read(byte* data, UIntPtr length) => new ReadOnlySpan<byte>(data, (int)length).ToArray();

        public static byte[] Utf8(string text, string what) =>
            StrictUtf8.GetBytes(text ?? throw new ArgumentNullException(what));

        public static TimeSpan FromMicroseconds(ulong time) => new TimeSpan((long)time * TicksPerMicrosecond);

        public static uint Milliseconds(TimeSpan timeout)
        {
            if (timeout == Timeout.InfiniteTimeSpan) return uint.MaxValue;
            if (timeout < TimeSpan.Zero)
                throw new ArgumentOutOfRangeException(nameof(timeout), "a timeout cannot be negative");
            return (uint)Math.Min(Math.Ceiling(timeout.TotalMilliseconds), uint.MaxValue);
        }

        public byte* Text(string text, string what)
        {
            if (text == null) return null;
            // C would take the text to end there, and a secret would be cut short unnoticed.
            if (text.Contains('\0')) throw new ArgumentException("it holds a NUL; take that out", what);
            return Bytes(StrictUtf8.GetBytes(text + "\0"), what);
        }

        public byte* Bytes(byte[] bytes, string what)
        {
            if (bytes == null) throw new ArgumentNullException(what);
            IntPtr block = Allocate(bytes.Length);
            Marshal.Copy(bytes, 0, block, bytes.Length);
            return (byte*)block;
        }

        public byte** Texts<T>(IList<T> values, string what) where T : class
        {
            if (values == null) throw new ArgumentNullException(what);
            var texts = (byte**)Allocate(values.Count * IntPtr.Size);
            for (int i = 0; i < values.Count; i++) texts[i] = Text(values[i]?.ToString(), what);
            return texts;
        }

        public void Dispose() => blocks.ForEach(Marshal.FreeHGlobal);

        public IntPtr Allocate(int bytes)
        {
            IntPtr block = Marshal.AllocHGlobal(bytes);
            blocks.Add(block);
            return block;
        }
    }
}
