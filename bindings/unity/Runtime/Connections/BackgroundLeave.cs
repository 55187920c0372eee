using System;
using System.Diagnostics;
using System.Threading;

namespace Pinhole.Connections
{
    // Lets clients finish leaving, each on a thread of its own, so that no frame waits for it.
    internal static class BackgroundLeave
    {
        // Leaving takes at most 3.5 s.
        static readonly TimeSpan Longest = TimeSpan.FromSeconds(4);
        static readonly object Gate = new object();
        static int running;

        public static void Start(PinholeClient client)
        {
            client.Leave();
            lock (Gate) running++;
            // A foreground thread, so that a program whose Main returns still tells the others.
            new Thread(() => Finish(client)) { Name = "pinhole leave", IsBackground = false }.Start();
        }

        public static bool WaitForAll(TimeSpan timeout)
        {
            long timeoutMs = NativeValues.Milliseconds(timeout);
            var waited = Stopwatch.StartNew();
            lock (Gate)
            {
                while (running > 0)
                {
                    long left = timeoutMs - waited.ElapsedMilliseconds;
                    if (left <= 0) return false;
                    Monitor.Wait(Gate, (int)Math.Min(left, int.MaxValue));
                }
                return true;
            }
        }

        static void Finish(PinholeClient client)
        {
            try { client.Close(Longest); }
            finally
            {
                lock (Gate)
                {
                    running--;
                    Monitor.PulseAll(Gate);
                }
            }
        }
    }
}
