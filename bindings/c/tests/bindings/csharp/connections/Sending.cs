using System;
using System.Collections.Generic;
using System.Linq;
using Pinhole;
using Pinhole.Connections;
using static Game;
using static Program;

static class Sending
{
    static readonly Delivery[] Deliveries = { Delivery.Reliable, Delivery.Unreliable, Delivery.Sequenced };

    public static void EachDeliveryUpToItsLimit()
    {
        using (Game host = Host(Named(null)), guest = host.Admit(1))
            foreach (Delivery delivery in Deliveries)
            {
                int limit = delivery == Delivery.Reliable ? PinholeEndpoint.MaxReliableMessage : PinholeEndpoint.MaxUnreliableMessage;
                Throws<ArgumentException>(() => host.Say(1, new string('x', limit + 1), delivery));
                host.Say(1, new string('x', limit), delivery);
                guest.Hears(1, new string('x', limit), delivery);
                guest.Say(1, "", delivery);
                host.Hears(1, "", delivery);
            }
    }

    public static void OrderOnANetworkThatReorders()
    {
        const int Count = 200;
        using (Game host = Host(Named(null)))
        {
            PinholeOptions options = ByCode(host.Endpoint.Code);
            options.Simulate = "latency=30ms,jitter=25ms,loss=5%";
            using (Game guest = host.Admit(1, options))
            {
                Dictionary<Delivery, List<byte>> arrived = Deliveries.ToDictionary(delivery => delivery, _ => new List<byte>());
                int sent = 0;
                PlayUntil(() =>
                {
                    foreach (Delivery delivery in Deliveries) Check(guest.Endpoint.Send(1, new[] { (byte)sent }, delivery));
                    return ++sent == Count;
                });
                while (arrived[Delivery.Reliable].Count < Count)
                {
                    ConnectionEvent next = host.Expect(ConnectionEventKind.Data);
                    arrived[next.Delivery].Add(next.Data.Single());
                }
                Check(Ascends(arrived[Delivery.Reliable]) && !Ascends(arrived[Delivery.Unreliable]));
                Check(Ascends(arrived[Delivery.Sequenced]) && arrived[Delivery.Sequenced].Count > 1 && host.Endpoint.DroppedMessages > 0);
            }
        }

        var connection = new Connection();
        Check(connection.AcceptSequence(int.MaxValue) && connection.AcceptSequence(uint.MaxValue - 1) && connection.AcceptSequence(1));
        Check(!connection.AcceptSequence(uint.MaxValue));
    }

    static bool Ascends(List<byte> numbers) => numbers.Zip(numbers.Skip(1), (first, second) => first < second).All(holds => holds);

    public static void AFullBacklogEndsTheConnectionAndLosesNothingAccepted()
    {
        var message = new byte[100000];
        using (Game host = Host(Named(null)), slow = host.Admit(1), other = host.Admit(2))
        {
            // The relay is paced, and would take most of the time that a closing guest has.
            PlayUntil(() => host.Endpoint.GetMember(1).Via == Via.Direct && host.Endpoint.GetMember(2).Via == Via.Direct);
            slow.IsPaused = true;
            int accepted = 0;
            while (host.Endpoint.Send(1, message, Delivery.Reliable)) message[0] = (byte)++accepted;
            // The sender holds 8 MiB and the receiver 4 MiB, and each a message more.
            Check(accepted * message.Length > (8 << 20) - message.Length && accepted * message.Length < 13 << 20);
            host.Loses(1, DisconnectReason.Backlog);
            slow.IsPaused = false;
            for (int i = 0; i < accepted; i++) Check(slow.Expect(ConnectionEventKind.Data).Data.First() == i);
            slow.Loses(1, DisconnectReason.Backlog);

            // A sender that waits for space can send more than all of that.
            for (int i = 0; i < 2 * accepted; i++)
            {
                if (!host.Endpoint.HasSpace(2)) PlayUntil(() => host.Endpoint.HasSpace(2));
                Check(host.Endpoint.Send(2, message, Delivery.Reliable));
            }
            for (int i = 0; i < 2 * accepted; i++) other.Expect(ConnectionEventKind.Data);
        }
    }

    public static void NothingIsAllocated()
    {
        using (Game host = Host(Named(null)), guest = host.Admit(1))
        {
            PlayUntil(() => host.Endpoint.GetMember(1).Via == Via.Direct && guest.Endpoint.GetMember(1).Via == Via.Direct);
            // A room's event has strings and may come at any time, so one round without any must do.
            Until(() => Allocated(host.Endpoint, guest.Endpoint, data => { }) == 0);
            Check(Allocated(host.Endpoint, guest.Endpoint, data => GC.KeepAlive(data.ToArray())) >= 300 * 100);
        }
    }

    static long Allocated(PinholeEndpoint from, PinholeEndpoint to, Action<ArraySegment<byte>> use)
    {
        var message = new byte[100];
        long before = GC.GetAllocatedBytesForCurrentThread();
        for (int i = 0; i < 300; i++)
        {
            Check(from.Send(1, message, Deliveries[i % 3]) && from.GetRtt(1) < Patience && !from.Poll(out ConnectionEvent _));
            ConnectionEvent next;
            for (int waited = 0; !to.Poll(out next); waited++)
            {
                Check(waited < Patience.TotalMilliseconds);
                System.Threading.Thread.Sleep(1);
            }
            use(next.Data);
        }
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }

    // The guest is a plain client, which also pins the format that shipped games speak.
    public static void MalformedMessagesAreCounted()
    {
        using (Game host = Host(Named(null)))
        using (PinholeClient plain = Join(ByCode(host.Endpoint.Code)))
        {
            plain.Next(EventKind.MemberJoined);
            byte[][] messages =
            {
                new byte[] { 5, 1, 2, 3, 4, 33 }, // data before connecting
                new byte[] { 1, 1, 2, 3, 4 },
                new byte[] { 1, 1, 2, 3, 4 }, // connecting twice
                new byte[] { 5, 1, 2, 3 }, // too short
                new byte[] { 6, 1, 2, 3, 4, 1 }, // no whole sequence number
                new byte[] { 99, 1, 2, 3, 4 }, // an unknown type
                new byte[] { 5, 9, 9, 9, 9, 33 }, // another connection's tag
                new byte[] { 5, 1, 2, 3, 4, 97 },
                new byte[] { 6, 1, 2, 3, 4, 1, 0, 0, 0, 98 },
                new byte[] { 3, 1, 2, 3, 4 },
                new byte[] { 1, 5, 6, 7, 8 }, // connecting again without leaving
            };
            foreach (byte[] message in messages) Check(plain.BroadcastReliable(0, message));
            host.Expect(ConnectionEventKind.Connected);
            Check(BitConverter.ToString(plain.Next(EventKind.Message).Data.ToArray()) == "02-01-02-03-04");
            host.Hears(1, "a");
            host.Hears(1, "b", Delivery.Sequenced);
            host.Loses(1, DisconnectReason.Remote);
            PlayUntil(() => host.Endpoint.DroppedMessages == 7);
        }
    }
}
