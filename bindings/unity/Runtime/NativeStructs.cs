using System;
using System.Runtime.InteropServices;

// Native code writes the fields.
#pragma warning disable 649

// The structs of pinhole.h, field for field. All are blittable, so nothing is marshalled.
namespace Pinhole
{
    [StructLayout(LayoutKind.Sequential)]
    internal unsafe struct NativeError
    {
        public uint Size;
        public PinholeStatus Status;
        public ulong Member;
        public fixed byte Text[Native.TextSize];

        public static NativeError Blank => new NativeError { Size = (uint)sizeof(NativeError) };
    }

    [StructLayout(LayoutKind.Sequential)]
    internal unsafe struct NativeOptions
    {
        public uint Size;
        public StarRole Role;
        public byte* Room, Code, Name, Secret, Token, Ticket, Websocket, Bind;
        public byte** ServerKeys;
        public UIntPtr ServerKeyCount;
        public uint Limit, RelayOnly, JoinTimeoutMs, ReliableBacklog, TimeoutMs, Reserved;
        public byte* Game;
        public NativeProperty* Properties;
        public UIntPtr PropertyCount;
        public byte** Filters;
        public UIntPtr FilterCount;
        public NativeCondition* Conditions;
        public UIntPtr ConditionCount;
        public byte* SortBy, Simulate;
        public uint QuickMatch, IsPublic, ShareAddress, HostMigration, Volunteer, SortDescending, Page, PageSize;
        public uint NoPortMapping, NoBirthdayProbing;
        public byte* Password;
    }

    [StructLayout(LayoutKind.Sequential)]
    internal unsafe struct NativeEvent
    {
        public uint Size;
        public EventKind Kind;
        public ulong Member, Unacknowledged, RttUs;
        public byte* Data;
        public UIntPtr Length;
        public byte* Name, RoomName, Code, Address, Text;
        public NativeRoom* Room;
        public Via Via;
        public uint Reliable, Channel;
        public RelayReason RelayReason;
        public LeaveReason LeaveReason;
        public ServerTransport Transport;
        public ServerLimit Limit;
        public PinholeStatus Status;
        public ulong Change;
        public byte* Key;
        public NativeListedRoom** Rooms;
        public UIntPtr RoomCount, RoomTotal;
        public uint Removed, Reserved;
    }

    [StructLayout(LayoutKind.Sequential)]
    internal unsafe struct NativeMember
    {
        public uint Size;
        public Via Via;
        public ulong Id, Unacknowledged, RttUs;
        public RelayReason RelayReason;
        public Via Incoming;
        public fixed byte Name[Native.NameSize];
        public fixed byte Address[Native.NameSize];
        public uint SinceHeardMs, IsSilent;
        public ulong JitterUs;
        public uint LossPercent, SentBytesPerSecond, ReceivedBytesPerSecond, MayHost;
    }

    [StructLayout(LayoutKind.Sequential)]
    internal unsafe struct NativeRoom
    {
        public uint Size, Limit;
        public ulong Owner, Host;
        public uint HasCode, IsStar, Locked, Reserved;
        public fixed byte Name[Native.NameSize];
        public uint IsPublic, HostMigration;
        public fixed byte Game[Native.NameSize];
    }

    [StructLayout(LayoutKind.Sequential)]
    internal unsafe struct NativeListedRoom
    {
        public uint Size, Members, Limit, Locked, IsStar, NeedsSecret;
        public byte* Code;
        public NativeProperty** Properties;
        public UIntPtr PropertyCount;
    }

    [StructLayout(LayoutKind.Sequential)]
    internal unsafe struct NativeProperty
    {
        public uint Size, Reserved;
        public byte* Key, Value;
        public UIntPtr Length;
    }

    [StructLayout(LayoutKind.Sequential)]
    internal unsafe struct NativeCondition
    {
        public uint Size;
        public Comparison Comparison;
        public byte* Key, Value;
        public UIntPtr Length;
    }

    [StructLayout(LayoutKind.Sequential)]
    internal unsafe struct NativeEdit
    {
        public uint Size;
        public EditKind Kind;
        public byte* Key, Value;
        public UIntPtr Length;
    }

    [StructLayout(LayoutKind.Sequential)]
    internal unsafe struct NativeDrop
    {
        public uint Size, Reserved;
        public ulong Count;
        public fixed byte Reason[Native.NameSize];
    }

    [StructLayout(LayoutKind.Sequential)]
    internal unsafe struct NativeAddress
    {
        public uint Size, Port;
        public fixed byte Ip[Native.NameSize];
    }
}
