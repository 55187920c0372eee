using System;
using System.Net;
using System.Runtime.CompilerServices;
using System.Threading;
using Pinhole;

// Runs one public static method of this program: PROGRAM CLASS.METHOD [SERVER]
static class Program
{
    public static readonly TimeSpan Patience = TimeSpan.FromSeconds(60);
    public static readonly IPEndPoint AnyPort = new IPEndPoint(IPAddress.Loopback, 0);
    public static string Server;

    static void Main(string[] arguments)
    {
        Server = arguments[arguments.Length - 1];
        string[] name = arguments[0].Split('.');
        Type.GetType(name[0], true).GetMethod(name[1]).Invoke(null, null);
    }

    public static void Check(bool holds, [CallerMemberName] string method = "", [CallerLineNumber] int line = 0)
    {
        if (!holds) throw new InvalidOperationException($"the check in {method} at line {line} has failed");
    }

    public static T Throws<T>(Action action) where T : Exception
    {
        try { action(); }
        catch (T thrown) { return thrown; }
        throw new InvalidOperationException($"no {typeof(T)} was thrown");
    }

    public static void Until(Func<bool> holds, [CallerMemberName] string method = "", [CallerLineNumber] int line = 0)
    {
        for (int waited = 0; !holds(); waited++)
        {
            Check(waited < Patience.TotalMilliseconds, method, line);
            Thread.Sleep(1);
        }
    }

    public static PinholeOptions Named(string room, string name = null) =>
        new PinholeOptions { Room = room, Name = name, Bind = AnyPort, JoinTimeout = Patience };

    // Skips to the next event of this kind.
    public static PinholeEvent Next(this PinholeSession session, EventKind kind)
    {
        while (session.Wait(Patience, out PinholeEvent next))
        {
            if (next.Kind == kind) return next;
            if (next.Error != null) throw next.Error;
        }
        throw new InvalidOperationException($"no {kind} came");
    }

    public static PinholeClient Join(PinholeOptions options)
    {
        var client = PinholeClient.Start(Server, options);
        client.Next(EventKind.Joined);
        return client;
    }

    public static PinholeStatus Refusal(PinholeOptions options)
    {
        using (var client = PinholeClient.Start(Server, options)) return client.Next(EventKind.Closed).Error.Status;
    }
}
