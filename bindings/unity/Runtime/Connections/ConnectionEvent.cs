using System;

namespace Pinhole.Connections
{
    /// <summary>What has happened to an endpoint. Later versions add more.</summary>
    public enum ConnectionEventKind
    {
        /// <summary>It does not apply.</summary>
        None = 0,
        /// <summary>The endpoint is in its room, and knows its code and whether it is the host. It comes first.</summary>
        Joined = 1,
        /// <summary>A connection is open. Sets Connection.</summary>
        Connected = 2,
        /// <summary>A message has arrived. Sets Connection, Data and Delivery.</summary>
        Data = 3,
        /// <summary>A connection's last event, however it has ended. Sets Connection, Reason, Status and Text.</summary>
        Disconnected = 4,
        /// <summary>The endpoint's last event, and its only one if it could not join. Sets Reason, Status and Text.</summary>
        Closed = 5,
    }

    /// <summary>What a message is promised.</summary>
    public enum Delivery
    {
        /// <summary>It arrives once and in order, or else the connection ends.</summary>
        Reliable = 0,
        /// <summary>It arrives at most once, in any order.</summary>
        Unreliable = 1,
        /// <summary>As Unreliable, but it is dropped if a later sequenced message has arrived before it.</summary>
        Sequenced = 2,
    }

    /// <summary>Why a connection or an endpoint has ended. Later versions add more.</summary>
    public enum DisconnectReason
    {
        /// <summary>It does not apply.</summary>
        None = 0,
        /// <summary>This side has called <see cref="PinholeEndpoint.Disconnect"/>.</summary>
        Local = 1,
        /// <summary>The other side has closed it, and all its reliable messages have arrived.</summary>
        Remote = 2,
        /// <summary>The other side has left or been removed without closing it. Its last messages may be lost.</summary>
        Left = 3,
        /// <summary>Nobody has heard the other side for the room's timeout, or no host has accepted a guest in time.</summary>
        TimedOut = 4,
        /// <summary>Reliable messages were lost, as a rule because the other side's game has been started again.</summary>
        Reset = 5,
        /// <summary>One side has fallen too far behind with the other's reliable messages.</summary>
        Backlog = 6,
        /// <summary>This endpoint could not join its room, or stay in it. The event's Status says why.</summary>
        Failed = 7,
    }

    /// <summary>Something that has happened. What its kind does not set is 0, empty or null.</summary>
    public struct ConnectionEvent
    {
        /// <summary>What has happened. Ignore a kind that you do not know.</summary>
        public ConnectionEventKind Kind { get; internal set; }

        /// <summary>The number of the connection that it concerns.</summary>
        public int Connection { get; internal set; }

        /// <summary>A message, in a buffer that the next event overwrites. Copy what you keep.</summary>
        public ArraySegment<byte> Data { get; internal set; }

        /// <summary>How the message was sent.</summary>
        public Delivery Delivery { get; internal set; }

        /// <summary>Why the connection or the endpoint has ended.</summary>
        public DisconnectReason Reason { get; internal set; }

        /// <summary>With <see cref="DisconnectReason.Failed"/>, the cause, for code to act on.</summary>
        public PinholeStatus Status { get; internal set; }

        /// <summary>The reason as one line that you can show to the player.</summary>
        public string Text { get; internal set; }

        /// <summary>Whether something has ended although neither side asked for that.</summary>
        public bool IsError => Reason != DisconnectReason.None && Reason != DisconnectReason.Local
            && Reason != DisconnectReason.Remote;
    }
}
