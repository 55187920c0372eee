using System;

// The names that a transport for Mirror has to agree on.
namespace Mirror
{
    public enum TransportError { DnsResolve, Refused, Timeout, Congestion, ConnectionClosed, Unexpected }

    public static class Channels
    {
        public const int Reliable = 0, Unreliable = 1;
    }

    public abstract class Transport : UnityEngine.MonoBehaviour
    {
        public Action OnClientConnected, OnClientDisconnected;
        public Action<ArraySegment<byte>, int> OnClientDataReceived, OnClientDataSent;
        public Action<TransportError, string> OnClientError;
        public Action<int, string> OnServerConnectedWithAddress;
        public Action<int, ArraySegment<byte>, int> OnServerDataReceived, OnServerDataSent;
        public Action<int, TransportError, string> OnServerError;
        public Action<int> OnServerDisconnected;

        public abstract bool IsEncrypted { get; }
        public abstract string EncryptionCipher { get; }
        public abstract bool Available();
        public abstract int GetMaxPacketSize(int channelId = 0);
        public abstract int GetBatchThreshold(int channelId = 0);
        public abstract void Shutdown();
        public virtual void OnApplicationQuit() => Shutdown();

        public abstract void ClientConnect(string address);
        public abstract void ClientConnect(Uri uri);
        public abstract bool ClientConnected();
        public abstract void ClientEarlyUpdate();
        public abstract void ClientSend(ArraySegment<byte> segment, int channelId = 0);
        public abstract void ClientDisconnect();

        public abstract void ServerStart();
        public abstract bool ServerActive();
        public abstract Uri ServerUri();
        public abstract void ServerEarlyUpdate();
        public abstract void ServerSend(int connectionId, ArraySegment<byte> segment, int channelId = 0);
        public abstract string ServerGetClientAddress(int connectionId);
        public abstract void ServerDisconnect(int connectionId);
        public abstract void ServerStop();
    }
}
