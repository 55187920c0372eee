using System;

namespace Pinhole
{
    /// <summary>Why a call failed or a membership ended. Its message names the cause and the cure.</summary>
    public sealed class PinholeException : Exception
    {
        internal PinholeException(PinholeStatus status, string message, ulong member) : base(message)
        {
            Status = status;
            Member = member;
        }

        /// <summary>The cause, for code to act on.</summary>
        public PinholeStatus Status { get; }

        /// <summary>With Backlog and Undelivered, the member whom it concerns. Otherwise 0.</summary>
        public ulong Member { get; }

        // Throws for a failure, and otherwise says whether there was what the call asked for.
        internal static unsafe bool Check(PinholeStatus status, NativeError* error)
        {
            if (status < 0) throw new PinholeException(status, NativeValues.Read(error->Text), error->Member);
            return status == PinholeStatus.Ok;
        }
    }
}
