namespace Pinhole
{
    /// <summary>Why a call failed or a membership ended. Later versions add more.</summary>
    public enum PinholeStatus
    {
        /// <summary>No failure.</summary>
        Ok = 0,
        /// <summary>No failure, but what was asked or waited for is not there.</summary>
        None = 1,
        /// <summary>Something that must be given is null.</summary>
        Null = -1,
        /// <summary>The native library does not understand this wrapper.</summary>
        StructSize = -2,
        /// <summary>A string is not UTF-8.</summary>
        NotUtf8 = -3,
        /// <summary>A value is out of range, or two options exclude each other.</summary>
        Argument = -4,
        /// <summary>The native library is too old for what was asked.</summary>
        Unsupported = -5,
        /// <summary>The call is only for tunnels, or only for clients that are not.</summary>
        WrongKind = -6,
        /// <summary>The native library has a bug. Dispose of the client.</summary>
        Internal = -7,
        /// <summary>The room's name is not allowed.</summary>
        RoomName = -8,
        /// <summary>The member's name is not allowed.</summary>
        MemberName = -9,
        /// <summary>An address could not be understood or looked up.</summary>
        Address = -10,
        /// <summary>A local socket or thread could not be set up, or has failed.</summary>
        Socket = -11,
        /// <summary>Nothing came back from the server in time.</summary>
        NoAnswer = -12,
        /// <summary>The server does not speak this library's protocol version.</summary>
        Version = -13,
        /// <summary>The text cannot be a room's code.</summary>
        NotACode = -14,
        /// <summary>No room has this code.</summary>
        NoSuchRoom = -15,
        /// <summary>The room's owner keeps newcomers out.</summary>
        Locked = -16,
        /// <summary>The room is a mesh and a star was asked for, or the other way round.</summary>
        WrongLayout = -17,
        /// <summary>The star has a host.</summary>
        HostTaken = -18,
        /// <summary>The host of a created star has left, which ends it.</summary>
        HostLeft = -19,
        /// <summary>Only the room's owner may do that.</summary>
        NotOwner = -20,
        /// <summary>The room has as many members as the server or its owner allows.</summary>
        RoomFull = -21,
        /// <summary>Another member of the room has this name.</summary>
        NameTaken = -22,
        /// <summary>The server has as many members, rooms or joins a second as it allows.</summary>
        ServerFull = -23,
        /// <summary>The server heard nothing from this member for too long.</summary>
        TimedOut = -24,
        /// <summary>Another process has taken this member's place.</summary>
        Replaced = -25,
        /// <summary>The server has been away for longer than a ticket lasts, or has another key now.</summary>
        TicketRefused = -26,
        /// <summary>The server demands a token, and this one is missing or no good.</summary>
        TokenRefused = -27,
        /// <summary>The token is too long.</summary>
        TokenTooLong = -28,
        /// <summary>The server's key is none of those pinned.</summary>
        WrongServer = -29,
        /// <summary>The text is not that of a server's key.</summary>
        NotAServerKey = -30,
        /// <summary>This member has been removed from the room.</summary>
        Removed = -31,
        /// <summary>The server's operator has closed the room.</summary>
        RoomClosed = -32,
        /// <summary>The server's operator has banned this member's address.</summary>
        Banned = -33,
        /// <summary>The server has too many members, rooms or joins from this member's address.</summary>
        AddressLimit = -34,
        /// <summary>The server has nearly used up its traffic for the month, and opens no more rooms.</summary>
        OverBudget = -35,
        /// <summary>The text is not that of a ticket.</summary>
        NotATicket = -36,
        /// <summary>The WebSocket could not be opened.</summary>
        WebSocket = -37,
        /// <summary>The server refused or ended the membership for a reason that has no status here.</summary>
        Refused = -38,
        /// <summary>The message is too long.</summary>
        MessageTooLong = -39,
        /// <summary>A member has too much still to acknowledge. The message was sent to nobody.</summary>
        Backlog = -40,
        /// <summary>The client has left, and a member had not acknowledged all reliable messages.</summary>
        Undelivered = -41,
        /// <summary>The room has another secret, or only one of the room and this member has any.</summary>
        WrongSecret = -42,
        /// <summary>The secret has no characters.</summary>
        EmptySecret = -43,
        /// <summary>The client has not joined yet, or has left.</summary>
        NotInRoom = -44,
        /// <summary>Events piled up without the game taking any.</summary>
        NotPolled = -45,
        /// <summary>The join needs the cluster's directory, which is away. Trying again is safe.</summary>
        DirectoryUnavailable = -46,
        /// <summary>The room is on a node of the cluster that does not answer.</summary>
        NodeUnreachable = -47,
        /// <summary>The game's id is not allowed.</summary>
        GameId = -48,
        /// <summary>The options do not go together, such as a named room that is to be public.</summary>
        Options = -49,
        /// <summary>A filter or a condition could not be understood.</summary>
        Condition = -50,
        /// <summary>The text describes no simulated network.</summary>
        Simulation = -51,
        /// <summary>The code is that of a room of another game.</summary>
        WrongGame = -52,
        /// <summary>No public room fits a match that may only join a star.</summary>
        NoMatch = -53,
        /// <summary>The server has been asked for too many lists. Try again in a few seconds.</summary>
        ListLimit = -54,
        /// <summary>The server is of a release without what has been asked for.</summary>
        ServerTooOld = -55,
        /// <summary>That is no other member of the room, or in a star it has not volunteered to host.</summary>
        CannotHandOver = -56,
        /// <summary>The buffer cannot hold what was asked for.</summary>
        BufferTooSmall = -57,
        /// <summary>A key did not have the value that the change expected.</summary>
        PropertyConflict = -58,
        /// <summary>The room has an owner, who has not opened that key to all.</summary>
        PropertyNotOwner = -59,
        /// <summary>The room would have more than 64 keys.</summary>
        PropertyRoomKeys = -60,
        /// <summary>The room's keys and values would take more than 16 KiB.</summary>
        PropertyRoomBytes = -61,
        /// <summary>The member would have more than 16 keys.</summary>
        PropertyMemberKeys = -62,
        /// <summary>The member's keys and values would take more than 2 KiB.</summary>
        PropertyMemberBytes = -63,
        /// <summary>More than 8 keys would be listed.</summary>
        PropertyListedKeys = -64,
        /// <summary>The listed keys and values would take more than 512 bytes.</summary>
        PropertyListedBytes = -65,
        /// <summary>A key was to be listed in a private room, or a member's key was to be listed or opened.</summary>
        PropertyNotListable = -66,
        /// <summary>A listed key cannot be called code, members, limit or locked.</summary>
        PropertyReservedKey = -67,
        /// <summary>This member changes properties more often than the server allows.</summary>
        PropertyRate = -68,
        /// <summary>All rooms together hold as many properties as the server allows.</summary>
        PropertyServerFull = -69,
        /// <summary>The key is not 1 to 64 bytes without control characters.</summary>
        PropertyKey = -70,
        /// <summary>256 changes are waiting for the server already.</summary>
        PropertyBacklog = -71,
        /// <summary>The server refused the change for a reason that has no status here.</summary>
        PropertyRefused = -72,
        /// <summary>The invitation is cut short or damaged, or is for a server whose key is not pinned.</summary>
        Invitation = -73,
        /// <summary>The server has a password, and none was given.</summary>
        PasswordNeeded = -74,
        /// <summary>The server has another password.</summary>
        WrongPassword = -75,
        /// <summary>The server has been given too many wrong passwords. Try again in a minute.</summary>
        PasswordLimit = -76,
        /// <summary>A password was given to a server that has none, which may be an impostor.</summary>
        ServerHasNoPassword = -77,
    }
}
