namespace Pinhole
{
    /// <summary>What has happened. Later versions add more.</summary>
    public enum EventKind : uint
    {
        /// <summary>It does not apply.</summary>
        None = 0,
        /// <summary>This member is in the room and can send. Sets Member, Name, RoomName and Code.</summary>
        Joined = 1,
        /// <summary>The room's owner, host, limit or lock is new or has changed. Sets Room.</summary>
        Room = 2,
        /// <summary>Another member is in the room, also one who was there first. Sets Member and Name.</summary>
        MemberJoined = 3,
        /// <summary>Another member is gone. Sets Member, Name, LeaveReason and Unacknowledged.</summary>
        MemberLeft = 4,
        /// <summary>Reliable messages to and from a member were lost. Sets Member and Unacknowledged.</summary>
        ChannelsReset = 5,
        /// <summary>A new or changed path. Sets Member, Via, Rtt, and Address or RelayReason and Text.</summary>
        Path = 6,
        /// <summary>A message has arrived. Sets Member, Data, Via and Channel.</summary>
        Message = 7,
        /// <summary>The server does not answer. Direct paths go on, and the client keeps trying.</summary>
        ServerLost = 8,
        /// <summary>The server answers again, or is now reached in another way. Sets Transport.</summary>
        ServerReached = 9,
        /// <summary>The server is dropping some of what this member sends. Sets Limit and Text.</summary>
        Limited = 10,
        /// <summary>Text is a new ticket, to be saved in place of the last and kept secret.</summary>
        Ticket = 11,
        /// <summary>The last event. Sets Error, unless the game asked to leave and nothing was lost.</summary>
        Closed = 12,
        /// <summary>Another member has been asked for a sign of life in vain. Sets Member and Name.</summary>
        MemberSilent = 13,
        /// <summary>A silent member is heard again. Sets Member and Name.</summary>
        MemberBack = 14,
        /// <summary>A property has changed. Sets Member, which is 0 for the room, Key, and Data or Removed.</summary>
        Property = 15,
        /// <summary>A change that this member asked for is made or refused. Sets Change, and Error if refused.</summary>
        ChangeDone = 16,
        /// <summary>The answer to <see cref="PinholeClient.StartList"/>. Sets Page.</summary>
        Rooms = 17,
    }

    /// <summary>How a room's value is compared with that of a <see cref="PinholeCondition"/>.</summary>
    public enum Comparison : uint
    {
        /// <summary>The room has exactly these bytes.</summary>
        Equal = 1,
        /// <summary>It has others, or does not list the key.</summary>
        NotEqual = 2,
        /// <summary>Its value is less. This and the rest compare decimal numbers that are written as text.</summary>
        Less = 3,
        /// <summary>Its value is less or the same.</summary>
        AtMost = 4,
        /// <summary>Its value is greater.</summary>
        Greater = 5,
        /// <summary>Its value is greater or the same.</summary>
        AtLeast = 6,
    }

    internal enum EditKind : uint
    {
        Set = 1,
        SetListed = 2,
        Remove = 3,
        OpenToAll = 4,
        OwnerOnly = 5,
        Expect = 6,
        ExpectUnset = 7,
    }

    /// <summary>What a member asks to be in a star.</summary>
    public enum StarRole : uint
    {
        /// <summary>A room that this member opens is a mesh. In a star it is a guest.</summary>
        Any = 0,
        /// <summary>The host of a star, whom every guest reaches.</summary>
        Host = 1,
        /// <summary>A guest of a star, who knows and reaches nobody but the host. A mesh refuses it.</summary>
        Guest = 2,
    }

    /// <summary>How a message travels.</summary>
    public enum Via : uint
    {
        /// <summary>It does not apply.</summary>
        None = 0,
        /// <summary>Straight from member to member.</summary>
        Direct = 1,
        /// <summary>Through the server.</summary>
        Relay = 2,
    }

    /// <summary>Why a path is relayed.</summary>
    public enum RelayReason : uint
    {
        /// <summary>It does not apply.</summary>
        None = 0,
        /// <summary>A direct path is still being looked for.</summary>
        Probing = 1,
        /// <summary>No probe has got through the other member's NAT or firewall.</summary>
        Unreachable = 2,
        /// <summary>Small probes get through, but full-size ones do not.</summary>
        FullSizeBlocked = 3,
        /// <summary>The direct path has stopped working.</summary>
        Lost = 4,
        /// <summary>The direct path loses too much, or keeps failing.</summary>
        Lossy = 5,
        /// <summary>The relay is clearly and lastingly quicker.</summary>
        Slower = 6,
        /// <summary>This member is relay-only, by its own wish or the server's.</summary>
        RelayOnly = 7,
        /// <summary>The other member joined relay-only.</summary>
        PeerRelayOnly = 8,
        /// <summary>The other member plays in a browser.</summary>
        BrowserAndNative = 9,
    }

    /// <summary>Why another member is gone.</summary>
    public enum LeaveReason : uint
    {
        /// <summary>It does not apply.</summary>
        None = 0,
        /// <summary>It chose to leave.</summary>
        Left = 1,
        /// <summary>Nobody has heard it for the room's timeout.</summary>
        TimedOut = 2,
        /// <summary>The server removed it for another reason.</summary>
        Removed = 3,
    }

    /// <summary>What carries the link to the server.</summary>
    public enum ServerTransport : uint
    {
        /// <summary>It does not apply.</summary>
        None = 0,
        /// <summary>UDP, whenever it works.</summary>
        Udp = 1,
        /// <summary>A WebSocket, where UDP is blocked or drops full-size datagrams.</summary>
        WebSocket = 2,
    }

    /// <summary>Which of the server's limits has been reached.</summary>
    public enum ServerLimit : uint
    {
        /// <summary>It does not apply.</summary>
        None = 0,
        /// <summary>One that this version has no name for.</summary>
        Other = 1,
        /// <summary>This member sends too many messages, or too many bytes.</summary>
        Member = 2,
        /// <summary>This member sends too many pings or reports, which the library by itself never does.</summary>
        Control = 3,
        /// <summary>All that is relayed for the room is too much.</summary>
        Room = 4,
        /// <summary>The server is sending all that its operator allows.</summary>
        Server = 5,
        /// <summary>The server has used up its traffic for the month, and relays nothing.</summary>
        Budget = 6,
    }
}
