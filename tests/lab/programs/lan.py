"""A game's socket on a LAN: lan.py ADDRESS PORT [GROUP]

It sends each line of its input, "ADDRESS PORT TEXT", and prints what it hears in the same form.
"""

import socket
import sys
import threading

IP_MULTICAST_ALL = 49

address, port, *groups = sys.argv[1:]
udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
udp.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
udp.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
if address == "0.0.0.0":
    # As Java does.
    udp.setsockopt(socket.IPPROTO_IP, IP_MULTICAST_ALL, 0)
udp.bind((address, int(port)))
for group in groups:
    membership = socket.inet_aton(group) + bytes(4)
    udp.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
print("ready", flush=True)


def hear():
    while True:
        text, source = udp.recvfrom(2000)
        print(*source, text.decode(), flush=True)


threading.Thread(target=hear, daemon=True).start()
for line in sys.stdin:
    address, port, text = line.split()
    udp.sendto(text.encode(), (address, int(port)))
