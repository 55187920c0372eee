using System;

// The names that a transport for Netcode for GameObjects has to agree on.
namespace Unity.Netcode
{
    public enum NetworkEvent { Data, Connect, Disconnect, TransportFailure, Nothing }

    public enum NetworkDelivery { Unreliable, UnreliableSequenced, Reliable, ReliableSequenced, ReliableFragmentedSequenced }

    public class NetworkManager { }

    public abstract class NetworkTransport : UnityEngine.MonoBehaviour
    {
        public event Action<NetworkEvent, ulong, ArraySegment<byte>, float> OnTransportEvent;

        public abstract ulong ServerClientId { get; }
        public abstract void Initialize(NetworkManager networkManager = null);
        public abstract bool StartServer();
        public abstract bool StartClient();
        public abstract NetworkEvent PollEvent(out ulong clientId, out ArraySegment<byte> payload, out float receiveTime);
        public abstract void Send(ulong clientId, ArraySegment<byte> payload, NetworkDelivery networkDelivery);
        public abstract ulong GetCurrentRtt(ulong clientId);
        public abstract void DisconnectRemoteClient(ulong clientId);
        public abstract void DisconnectLocalClient();
        public abstract void Shutdown();

        protected void InvokeOnTransportEvent(NetworkEvent kind, ulong id, ArraySegment<byte> data, float time) =>
            OnTransportEvent?.Invoke(kind, id, data, time);
    }
}
