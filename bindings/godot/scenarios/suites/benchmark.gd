## Compares pinhole with ENet: eight games in this process, at 60 frames a second. `tools/godot-bench` runs it.
extends "res://suite.gd"

const PEERS = 8
const FRAMES = 120
const REPEATS = 5
## Who sends, and how many RPCs to all each of them sends in a frame.
const LOADS = [["the host", 100], ["a guest", 100], ["everyone", 13], ["everyone", 1]]

var delays = PackedInt32Array()


class Receiver:
	extends Node

	var suite

	@rpc("any_peer", "reliable")
	func reliable(frame, _place):
		suite.delays.append(Engine.get_process_frames() - frame)

	@rpc("any_peer", "unreliable")
	func unreliable(frame, _place):
		suite.delays.append(Engine.get_process_frames() - frame)


func test_frames():
	var rooms = {}
	for kind in ["enet", "direct", "relayed"]:
		network = kind
		rooms[kind] = await room_of(PEERS)
		if kind == "direct":
			await all_direct(rooms[kind])
		for game in rooms[kind]:
			var receiver = Receiver.new()
			receiver.name = "Receiver"
			receiver.suite = self
			game.add_child(receiver)
	Engine.max_fps = 60
	get_tree().multiplayer_poll = false
	print(
		"Main thread's µs a frame for all eight games; frames of delay, mean and most; share that arrived"
	)
	for load in LOADS:
		for mode in ["unreliable", "reliable"]:
			await compare(rooms, load, mode)
	get_tree().multiplayer_poll = true


func compare(rooms, load, mode):
	var results = {}
	for repeat in REPEATS:
		for kind in rooms:
			results.get_or_add(kind, []).append(await measure(rooms, kind, load, mode))
	print("%d %s from %s" % [load[1], mode, load[0]])
	var reference = 0.0
	for kind in results:
		var column = func(index): return results[kind].map(func(result): return result[index])
		var times = column.call(0)
		times.sort()
		var time = times[REPEATS >> 1]
		reference = time if kind == "enet" else reference
		var delay = column.call(1).reduce(func(sum, it): return sum + it) / REPEATS
		var figures = [time, time / reference, delay, column.call(2).max(), column.call(3).min()]
		print("  %-8s %6.0f  %.2f x  %.3f %d  %.4f" % ([kind] + figures))


func measure(rooms, kind, load, mode):
	var games = rooms[kind]
	var senders = {"the host": [games[0]], "a guest": [games[1]], "everyone": games}[load[0]]
	var spent = [0]
	delays.clear()
	for frame in FRAMES:
		await get_tree().process_frame
		var began = Time.get_ticks_usec()
		for game in games:
			game.api.poll()
		for sender in senders:
			var receiver = sender.get_node("Receiver")
			for count in load[1]:
				receiver.rpc(mode, Engine.get_process_frames(), Vector3(count, frame, 0))
		# This comes after pinhole's own deferred sending.
		(func(): spent[0] += Time.get_ticks_usec() - began).call_deferred()
	for frame in 10:
		await get_tree().process_frame
		for room in rooms.values():
			for game in room:
				game.api.poll()
	var all = Array(delays)
	var mean = all.reduce(func(sum, it): return sum + it, 0.0) / all.size()
	var expected = FRAMES * senders.size() * load[1] * (PEERS - 1)
	return [float(spent[0]) / FRAMES, mean, all.max(), float(all.size()) / expected]


func test_the_longest_calls():
	network = "direct"
	await open({secret = "slow to derive"})
	var longest = {}
	var time = func(what, action):
		var began = Time.get_ticks_usec()
		action.call()
		longest[what] = maxi(longest.get(what, 0), Time.get_ticks_usec() - began)
	for repeat in 10:
		var peer = new_peer({secret = "slow to derive"})
		time.call("join_code", peer.join_code.bind(server, host.peer.code))
		while peer.get_connection_status() == MultiplayerPeer.CONNECTION_CONNECTING:
			time.call("poll", peer.poll)
			await get_tree().process_frame
		time.call("close", peer.close)
		peer.create_room(server)
		time.call("close while starting", peer.close)
		await settle()
	print("The longest of each call, in µs: ", longest)
