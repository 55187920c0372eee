using System;
using System.Collections.Generic;
using System.Net;

namespace Pinhole
{
    /// <summary>
    /// Which room to join, and how. With none of <see cref="Room"/>, <see cref="Code"/> and <see cref="QuickMatch"/>,
    /// the member creates a room and owns it, and <see cref="EventKind.Joined"/> gives its code. If the server is
    /// given as an invitation, it joins that one's room instead.
    /// </summary>
    public sealed class PinholeOptions
    {
        /// <summary>Joins the room of this name, opening it if need be.</summary>
        public string Room { get; set; }

        /// <summary>
        /// Joins a created room by its code, in which case, spaces and dashes do not matter. It may also be an
        /// invitation, which then names the server too if that is given as an empty string.
        /// </summary>
        public string Code { get; set; }

        /// <summary>What others see: 1 to 64 bytes, unique in the room. By default the token's, or random.</summary>
        public string Name { get; set; }

        /// <summary>What this member asks to be in a star. A tunnel ignores it.</summary>
        public StarRole Role { get; set; }

        /// <summary>The limit with which a created room starts, its owner included, or 0 for none.</summary>
        public byte Limit { get; set; }

        /// <summary>How long members of a room that this opens may be silent: 10 s to 10 minutes, or zero for 40 s.</summary>
        public TimeSpan Timeout { get; set; }

        /// <summary>Sends and receives everything through the server, which tells nobody this address.</summary>
        public bool RelayOnly { get; set; }

        /// <summary>Never asks the player's router to forward a port, by PCP, NAT-PMP or UPnP.</summary>
        public bool NoPortMapping { get; set; }

        /// <summary>Never tries hundreds of ports to get through a NAT that draws its ports at random.</summary>
        public bool NoBirthdayProbing { get; set; }

        /// <summary>Encrypts messages from end to end. Every member must give the same long, random text.</summary>
        public string Secret { get; set; }

        /// <summary>The server's password, which is never sent. An empty one is none.</summary>
        public string Password { get; set; }

        /// <summary>The JWT from the game's backend, for a server that demands one.</summary>
        public string Token { get; set; }

        /// <summary>The text of the last <see cref="EventKind.Ticket"/>, to take a place back after a crash.</summary>
        public string Ticket { get; set; }

        /// <summary>If there are any, only a server with one of these keys is accepted.</summary>
        public IList<string> ServerKeys { get; } = new List<string>();

        /// <summary>A ws:// or wss:// URL to use if UDP fails. By default the server's address and port.</summary>
        public string WebSocket { get; set; }

        /// <summary>The local address of the socket. By default any free port on every address.</summary>
        public IPEndPoint Bind { get; set; }

        /// <summary>How long to try, up to a day, or zero for 8 s.</summary>
        public TimeSpan JoinTimeout { get; set; }

        /// <summary>The bytes that one member may leave unacknowledged, up to 1 GiB, or 0 for 2 MiB.</summary>
        public uint ReliableBacklog { get; set; }

        /// <summary>Keeps to the rooms of this game, such as tanks/1.2. Players of others are never met.</summary>
        public string Game { get; set; }

        /// <summary>Takes a seat in the fullest public room that fits, or else creates one. A guest creates none.</summary>
        public bool QuickMatch { get; set; }

        /// <summary>Lets anyone find a created room in a list or be matched with it.</summary>
        public bool IsPublic { get; set; }

        /// <summary>Takes direct paths in a public room too. Any stranger who enters then learns this address.</summary>
        public bool ShareAddress { get; set; }

        /// <summary>What a room that this opens or creates has from the start. A public room lists them.</summary>
        public IDictionary<string, byte[]> Properties { get; } = new Dictionary<string, byte[]>();

        /// <summary>What a listed or matched room must meet, such as map=dust or members&lt;4.</summary>
        public IList<string> Filters { get; } = new List<string>();

        /// <summary>More filters, whose values may be any bytes. Together there may be 16.</summary>
        public IList<PinholeCondition> Conditions { get; } = new List<PinholeCondition>();

        /// <summary>Sorts a list by a key that a filter could have, lowest first. By default the fullest come first.</summary>
        public string SortBy { get; set; }

        /// <summary>Puts the highest value of <see cref="SortBy"/> first.</summary>
        public bool SortDescending { get; set; }

        /// <summary>Which page of a list, counted from 0.</summary>
        public uint Page { get; set; }

        /// <summary>How many rooms a page has, up to <see cref="PinholeClient.MaxPage"/>, or 0 for that many.</summary>
        public uint PageSize { get; set; }

        /// <summary>For a star's host: the best connected volunteer takes its place when it has gone.</summary>
        public bool HostMigration { get; set; }

        /// <summary>Offers to become a star's host in place of another.</summary>
        public bool Volunteer { get; set; }

        /// <summary>A bad network to try the game on, such as latency=80ms,jitter=20ms,loss=5%,seed=7.</summary>
        public string Simulate { get; set; }

        // The copy shares the lists and the properties.
        internal PinholeOptions ShallowCopy() => (PinholeOptions)MemberwiseClone();

        internal unsafe NativeOptions ToNative(NativeValues values) => new NativeOptions
        {
            Size = (uint)sizeof(NativeOptions),
            Role = Role,
            Room = values.Text(Room, nameof(Room)),
            Code = values.Text(Code, nameof(Code)),
            Name = values.Text(Name, nameof(Name)),
            Secret = values.Text(Secret, nameof(Secret)),
            Token = values.Text(Token, nameof(Token)),
            Ticket = values.Text(Ticket, nameof(Ticket)),
            Websocket = values.Text(WebSocket, nameof(WebSocket)),
            Bind = values.Text(Bind?.ToString(), nameof(Bind)),
            ServerKeys = values.Texts(ServerKeys, nameof(ServerKeys)),
            ServerKeyCount = (UIntPtr)ServerKeys.Count,
            Limit = Limit,
            RelayOnly = RelayOnly ? 1u : 0u,
            JoinTimeoutMs = NativeValues.Milliseconds(JoinTimeout),
            ReliableBacklog = ReliableBacklog,
            TimeoutMs = NativeValues.Milliseconds(Timeout),
            Game = values.Text(Game, nameof(Game)),
            Properties = NativeProperties(values),
            PropertyCount = (UIntPtr)Properties.Count,
            Filters = values.Texts(Filters, nameof(Filters)),
            FilterCount = (UIntPtr)Filters.Count,
            Conditions = NativeConditions(values),
            ConditionCount = (UIntPtr)Conditions.Count,
            SortBy = values.Text(SortBy, nameof(SortBy)),
            Simulate = values.Text(Simulate, nameof(Simulate)),
            QuickMatch = QuickMatch ? 1u : 0u,
            IsPublic = IsPublic ? 1u : 0u,
            ShareAddress = ShareAddress ? 1u : 0u,
            HostMigration = HostMigration ? 1u : 0u,
            Volunteer = Volunteer ? 1u : 0u,
            SortDescending = SortDescending ? 1u : 0u,
            Page = Page,
            PageSize = PageSize,
            NoPortMapping = NoPortMapping ? 1u : 0u,
            NoBirthdayProbing = NoBirthdayProbing ? 1u : 0u,
            Password = values.Text(Password, nameof(Password)),
        };

        unsafe NativeProperty* NativeProperties(NativeValues values)
        {
            var all = (NativeProperty*)values.Allocate(Properties.Count * sizeof(NativeProperty));
            int i = 0;
            foreach (KeyValuePair<string, byte[]> property in Properties)
                all[i++] = new NativeProperty
                {
                    Size = (uint)sizeof(NativeProperty),
                    Key = values.Text(property.Key, nameof(Properties)),
                    Value = values.Bytes(property.Value, nameof(Properties)),
                    Length = (UIntPtr)property.Value.Length,
                };
            return all;
        }

        unsafe NativeCondition* NativeConditions(NativeValues values)
        {
            var all = (NativeCondition*)values.Allocate(Conditions.Count * sizeof(NativeCondition));
            for (int i = 0; i < Conditions.Count; i++)
                all[i] = (Conditions[i] ?? throw new ArgumentNullException(nameof(Conditions))).ToNative(values);
            return all;
        }
    }
}
