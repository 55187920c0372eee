using System;
using System.Collections.Generic;
using System.Text;
using Pinhole;
using Pinhole.Connections;
using static Program;

// An engine's side of a transport, which writes down what it is told.
abstract class EnginePlayer
{
    static readonly List<EnginePlayer> All = new List<EnginePlayer>();

    protected EnginePlayer(PinholeOptions options)
    {
        options.Bind = AnyPort;
        options.JoinTimeout = Patience;
        All.Add(this);
    }

    public Queue<string> Told { get; } = new Queue<string>();

    // The end of a longer array, as an engine passes it.
    public static ArraySegment<byte> Bytes(string text) => new ArraySegment<byte>(Encoding.UTF8.GetBytes("??" + text)).Slice(2);

    public static string Text(ArraySegment<byte> data) => Encoding.UTF8.GetString(data);

    // A quick match that has been polled until it knows its role.
    public static PinholeEndpoint Match()
    {
        PinholeEndpoint endpoint = PinholeEndpoint.QuickMatch(Server, Named(null, "Ada"));
        Until(() => endpoint.Poll(out ConnectionEvent _));
        return endpoint;
    }

    public static void PlayUntil(Func<bool> holds) => Until(() =>
    {
        All.ForEach(player => player.Frame());
        return holds();
    });

    // The very next lines must start so. Gives the rest of the last.
    public string Expect(params string[] starts)
    {
        string rest = null;
        foreach (string start in starts)
        {
            PlayUntil(() => Told.Count > 0);
            string line = Told.Dequeue();
            if (!line.StartsWith(start, StringComparison.Ordinal))
                throw new InvalidOperationException($"'{line}' came in place of '{start}'");
            rest = line.Substring(start.Length);
        }
        return rest;
    }

    protected abstract void Frame();
}
