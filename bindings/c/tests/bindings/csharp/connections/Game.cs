using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Text;
using Pinhole;
using Pinhole.Connections;
using static Program;

// An endpoint with a game's loop. It checks the order of all events, and keeps them until a scenario expects them.
sealed class Game : IDisposable
{
    static readonly List<Game> All = new List<Game>();

    readonly Queue<ConnectionEvent> events = new Queue<ConnectionEvent>();
    readonly HashSet<int> open = new HashSet<int>(), used = new HashSet<int>();
    bool hasJoined, hasClosed;

    public Game(PinholeEndpoint endpoint)
    {
        Endpoint = endpoint;
        endpoint.RoomEvent += next => Ticket = next.Kind == EventKind.Ticket ? next.Text : Ticket;
        All.Add(this);
    }

    public PinholeEndpoint Endpoint { get; }

    public string Ticket { get; private set; }

    // The game does not poll, as when it loads a scene.
    public bool IsPaused { get; set; }

    public static PinholeOptions ByCode(string code, string name = null)
    {
        PinholeOptions options = Named(null, name);
        options.Code = code;
        return options;
    }

    public static Game Host(PinholeOptions options) => Joined(PinholeEndpoint.Host(Server, options));

    public static Game Joined(PinholeEndpoint endpoint)
    {
        var game = new Game(endpoint);
        game.Expect(ConnectionEventKind.Joined);
        return game;
    }

    // Runs every game's frames until this holds.
    public static void PlayUntil(Func<bool> holds, [CallerMemberName] string method = "", [CallerLineNumber] int line = 0) => Until(
        () =>
        {
            foreach (Game game in All.Where(game => !game.IsPaused)) game.Frame();
            return holds();
        },
        method,
        line);

    // Connects a guest, to whom this host must give that number.
    public Game Admit(int number, PinholeOptions options = null)
    {
        Game guest = Joined(PinholeEndpoint.Join(Server, options ?? ByCode(Endpoint.Code)));
        Check(Expect(ConnectionEventKind.Connected).Connection == number);
        Check(guest.Expect(ConnectionEventKind.Connected).Connection == PinholeEndpoint.HostConnection);
        return guest;
    }

    // The very next event must be of this kind.
    public ConnectionEvent Expect(ConnectionEventKind kind)
    {
        PlayUntil(() => events.Count > 0);
        ConnectionEvent next = events.Dequeue();
        return next.Kind == kind ? next : throw new InvalidOperationException($"{next.Kind} ({next.Text}) came in place of {kind}");
    }

    public void Say(int connection, string text, Delivery delivery = Delivery.Reliable) =>
        Check(Endpoint.Send(connection, Encoding.UTF8.GetBytes(text), delivery));

    public void Hears(int connection, string text, Delivery delivery = Delivery.Reliable)
    {
        ConnectionEvent next = Expect(ConnectionEventKind.Data);
        Check(next.Connection == connection && next.Delivery == delivery && Encoding.UTF8.GetString(next.Data) == text);
    }

    public void Loses(int connection, DisconnectReason reason)
    {
        ConnectionEvent next = Expect(ConnectionEventKind.Disconnected);
        if (next.Reason != reason) throw new InvalidOperationException($"the reason is {next.Reason} ({next.Text}), not {reason}");
        Check(next.Connection == connection && next.Text.Length > 0 && !Endpoint.IsConnected(connection));
        if (!Endpoint.IsHost) Check(Expect(ConnectionEventKind.Closed).Reason == reason);
    }

    public void Dispose()
    {
        All.Remove(this);
        Endpoint.Dispose();
    }

    void Frame()
    {
        while (Endpoint.Poll(out ConnectionEvent next))
        {
            Check(!hasClosed && (hasJoined || next.Kind == ConnectionEventKind.Joined || next.Kind == ConnectionEventKind.Closed));
            switch (next.Kind)
            {
                case ConnectionEventKind.Joined:
                    Check(!hasJoined);
                    hasJoined = true;
                    break;
                case ConnectionEventKind.Connected:
                    Check(next.Connection > 0 && used.Add(next.Connection) && open.Add(next.Connection));
                    break;
                case ConnectionEventKind.Data:
                    Check(open.Contains(next.Connection));
                    next.Data = new ArraySegment<byte>(next.Data.ToArray());
                    break;
                case ConnectionEventKind.Disconnected:
                    Check(open.Remove(next.Connection));
                    break;
                default:
                    Check(open.Count == 0);
                    hasClosed = true;
                    break;
            }
            events.Enqueue(next);
        }
    }
}
