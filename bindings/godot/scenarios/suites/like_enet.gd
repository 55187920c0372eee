## What a game can rely on with ENetMultiplayerPeer. The same tests run on pinhole.
extends "res://suite.gd"

const MODES = [
	"reliable", "unreliable", "ordered", "reliable_on_1", "unreliable_on_2", "ordered_on_200"
]


func test_a_host_is_connected_at_once():
	var game = add_game()
	start_hosting(game)
	check_equal(game.id, 1)
	check(game.api.is_server(), "to be the server")
	check_equal(game.peer.get_connection_status(), MultiplayerPeer.CONNECTION_CONNECTED)
	check_equal(game.rpc("everywhere", "first"), OK)
	check_equal(game.calls, [[1, "first"]])


func test_signals_and_ids_of_joining():
	await open()
	var first = start_joining(add_game())
	var early_id = first.id
	check_equal(first.peer.get_connection_status(), MultiplayerPeer.CONNECTION_CONNECTING)
	await all_know_each_other([host, first])
	var second = await join()
	await all_know_each_other([host, first, second])
	check(first.id == early_id and first.id > 1 and second.id > 1, "lasting ids above 1")
	check(not first.api.is_server(), "a guest not to be the server")
	check_equal(host.events, [["peer_connected", first.id], ["peer_connected", second.id]])
	var start = [["connected_to_server"], ["peer_connected", 1]]
	check_equal(first.events, start + [["peer_connected", second.id]])
	check_equal(second.events, start + [["peer_connected", first.id]])


func test_rpcs_in_each_mode_reach_exactly_their_targets():
	var games = await room_of(3)
	for mode in MODES:
		for from in games:
			var others = games.filter(func(game): return game != from)
			from.rpc(mode, "all")
			from.rpc_id(others[0].id, mode, "one")
			from.rpc_id(-others[0].id, mode, "the rest")
			await until(func(): return others.all(func(it): return it.calls.size() >= 2), mode)
			check_equal(from.calls, [])
			check_equal(sorted(others[0].calls), [[from.id, "all"], [from.id, "one"]])
			check_equal(sorted(others[1].calls), [[from.id, "all"], [from.id, "the rest"]])
			for game in games:
				game.calls.clear()
	await settle()
	check(games.all(func(game): return game.calls.is_empty()), "no further calls")


func test_bytes_reach_exactly_their_targets():
	var games = await room_of(3)
	var sender = games[1]
	for target in [0, 1, -1, games[2].id, -games[2].id]:
		check_equal(sender.api.send_bytes(str(target).to_utf8_buffer(), target), OK)
	await until(func(): return host.events.size() + games[2].events.size() >= 6, "the bytes")
	await settle()
	var from_sender = func(target): return ["peer_packet", sender.id, str(target).to_utf8_buffer()]
	check_equal(host.events, [0, 1, -games[2].id].map(from_sender))
	check_equal(games[2].events, [0, -1, games[2].id].map(from_sender))
	check_equal(sender.events, [])


func test_many_reliable_calls_keep_their_order():
	var games = await room_of(3)
	for number in 3000:
		games[1].reliable.rpc(number)
	for game in [host, games[2]]:
		await until(func(): return game.calls.size() >= 3000, "all calls")
		check_equal(game.values(), range(3000))


func test_long_packets():
	var games = await room_of(3)
	for mode in ["reliable", "unreliable", "ordered"]:
		for size in [1085, 8170, 8200, 20_000] + ([3 << 20] if mode == "reliable" else []):
			var bytes = Crypto.new().generate_random_bytes(1000)
			while bytes.size() < size:
				bytes += bytes
			bytes.resize(size)
			# ENet warns of unreliable packets over its MTU, also when the host passes them on.
			await quietly(_send_and_wait.bind(games, mode, bytes))
			check(host.values() == [bytes] and games[2].values() == [bytes], "%d bytes" % size)
			host.calls.clear()
			games[2].calls.clear()


func _send_and_wait(games, mode, bytes):
	games[1].rpc(mode, bytes)
	await until(func(): return host.calls and games[2].calls, "a long packet")


func test_spawning_and_synchronizing():
	var games = await room_of(3)
	var guest = games[1]
	host.spawner.spawn(["Hosts", 1]).place = 5
	host.spawner.spawn(["Guests", guest.id])
	await until(func(): return guest.has_node("Guests"), "a spawn")
	host.get_node("Hosts").label = "of the host"
	guest.get_node("Guests").place = 7
	guest.get_node("Guests").label = "of the guest"
	games.append(await join())
	for game in games:
		await until(func(): return state(game, "Hosts") == [5, "of the host"], "the host's")
		await until(func(): return state(game, "Guests") == [7, "of the guest"], "the guest's")
	host.get_node("Hosts").free()
	await until(func(): return not games.any(func(it): return it.has_node("Hosts")), "a despawn")


func test_many_synchronizers_and_one_that_a_guest_may_not_see():
	var games = await room_of(3)
	var pawns = range(150).map(func(number): return host.spawner.spawn(["P%d" % number, 1]))
	var synchronizer = pawns[70].get_node("Synchronizer")
	synchronizer.set_visibility_for(games[1].id, true)
	synchronizer.public_visibility = false
	for number in 150:
		pawns[number].place = 1000 + number
	for game in games:
		var expected = range(1000, 1150).map(func(place): return [place, ""])
		if game == games[2]:
			expected[70] = null
		var states = func(): return pawns.map(func(pawn): return state(game, pawn.name))
		await until(func(): return states.call() == expected, "all states")


func test_a_call_does_not_overtake_its_nodes_spawn_nor_fall_behind_its_despawn():
	var guest = (await room_of(2))[1]
	var pokes = []
	guest.spawner.spawned.connect(func(pawn): pawn.pokes = pokes)
	var pawn = host.spawner.spawn(["Pawn", 1])
	await until(func(): return guest.has_node("Pawn"), "a spawn")
	pawn.poke.rpc()
	await settle()
	pawn.nudge.rpc()
	pawn.free()
	host.spawner.spawn(["Next", 1]).nudge.rpc()
	await until(func(): return pokes.size() == 3, "all three calls")


func test_only_the_host_authenticates_and_guests_meet_only_those_it_admits():
	var offered = []
	var gate = add_game()
	gate.api.auth_callback = func(id, password):
		offered.append(password.get_string_from_utf8())
		if offered[-1] == "right":
			gate.api.complete_auth(id)
		else:
			gate.peer.disconnect_peer(id)
	await open({}, gate)
	var first = await join({}, with_password("right"))
	var wrong = start_joining(with_password("wrong"))
	var wrong_id = wrong.id
	await until(func(): return ["server_disconnected"] in wrong.events, "a refusal")
	var second = await join({}, with_password("right"))
	await all_know_each_other([host, first, second])
	await settle()

	check_equal(offered, ["right", "wrong", "right"])
	var failure = [["peer_authenticating", 1], ["peer_authentication_failed", 1]]
	check_equal(wrong.events, failure + [["server_disconnected"]])
	check(["peer_authentication_failed", wrong_id] in host.events, "the host to be told")
	var start = [["peer_authenticating", 1], ["connected_to_server"], ["peer_connected", 1]]
	check_equal(first.events, start + [["peer_connected", second.id]])
	check_equal(second.events, start + [["peer_connected", first.id]])
	first.reliable.rpc_id(second.id, "hello")
	await until(func(): return second.calls == [[first.id, "hello"]], "a call between guests")


func test_authentication_times_out():
	var gate = add_game()
	gate.api.auth_callback = func(_id, _data): pass
	gate.api.auth_timeout = 0.3
	await open({}, gate)
	var guest = start_joining(with_password("unanswered"))
	var id = guest.id
	await until(func(): return ["server_disconnected"] in guest.events, "a timeout")
	check_equal(host.events, [["peer_authenticating", id], ["peer_authentication_failed", id]])


func test_refusing_new_connections():
	var guest = (await room_of(2))[1]
	host.api.refuse_new_connections = true
	check(host.peer.refuse_new_connections, "the peer to refuse")
	var refused = start_joining(add_game())
	var has_failed = func(): return ["connection_failed"] in refused.events
	if network == "enet":
		# An engine that is built with the system's ENet shakes hands first, and then falls silent.
		has_failed = func(): return refused.peer.get_connection_status() == 0
	await until(has_failed, "a failure")
	check_equal(host.events + guest.events, [])
	host.api.refuse_new_connections = false
	await settle()
	await all_know_each_other([host, guest, await join()])


func test_a_full_room():
	await room_of(2, {max_players = 2})
	var refused = start_joining(add_game())
	await until(func(): return refused.events, "a failure")
	check_equal(refused.events, [["connection_failed"]])


func test_disconnecting_a_guest_who_then_comes_back():
	var games = await room_of(3)
	var id = games[1].id
	host.peer.disconnect_peer(id)
	check_equal(host.events, [])
	await until(func(): return games[2].events and games[1].events.size() == 2, "a disconnect")
	check_equal(games[1].events, [["peer_disconnected", 1], ["server_disconnected"]])
	check_equal(games[1].peer.get_connection_status(), MultiplayerPeer.CONNECTION_DISCONNECTED)
	check_equal(host.events, [["peer_disconnected", id]])
	check_equal(games[2].events, [["peer_disconnected", id]])
	await join({}, games[1])
	await all_know_each_other(games)


func test_a_guest_who_is_disconnected_as_it_connects():
	await open()
	host.api.peer_connected.connect(host.peer.disconnect_peer)
	var guest = start_joining(add_game())
	await until(func(): return guest.events.size() == 4, "a disconnect")
	check_equal(guest.events.slice(2), [["peer_disconnected", 1], ["server_disconnected"]])


func test_a_last_call_reaches_a_guest_who_is_behind_with_the_host():
	var games = await room_of(3)
	var ballast = PackedByteArray()
	ballast.resize(6 << 20)
	host.reliable.rpc_id(games[2].id, ballast)
	host.reliable.rpc_id(games[1].id, "the round is over")
	await until(func(): return games[1].calls, "the host's call")
	games[1].reliable.rpc("goodbye")
	await until(func(): return host.calls, "the guest's call")
	games[1].peer.close()
	await until(func(): return games[2].events, "the departure")
	check_equal(games[2].values().slice(1), ["goodbye"])


func test_disconnecting_through_the_api_or_by_force_gives_the_host_no_signal():
	var games = await room_of(3)
	var id = games[1].id
	host.api.disconnect_peer(id)
	await until(func(): return games[2].events and games[1].events.size() == 2, "a disconnect")
	check_equal(games[2].events, [["peer_disconnected", id]])
	host.peer.disconnect_peer(games[2].id, true)
	await until(func(): return ["server_disconnected"] in games[2].events, "another")
	await settle()
	check_equal(host.events, [])


func test_a_guest_leaves_after_a_last_call():
	var games = await room_of(3)
	var id = games[1].id
	games[1].reliable.rpc("hello")
	await settle()
	games[1].reliable.rpc("goodbye")
	await until(func(): return games[2].calls.size() == 2, "the calls")
	games[1].peer.close()
	await until(func(): return host.events and games[2].events, "a departure")
	check_equal(games[1].events, [["server_disconnected"]])
	for game in [host, games[2]]:
		check_equal(game.events, [["peer_disconnected", id]])


func test_a_guest_disconnects_from_the_host():
	var guest = (await room_of(2))[1]
	var id = guest.id
	guest.peer.disconnect_peer(1)
	await until(func(): return host.events and guest.events.size() == 2, "a disconnect")
	check_equal(guest.events, [["peer_disconnected", 1], ["server_disconnected"]])
	check_equal(host.events, [["peer_disconnected", id]])


func test_the_game_ends_for_all_when_the_host_is_freed():
	var games = await room_of(3)
	host.peer = null
	host.api.multiplayer_peer = null
	for guest in games.slice(1):
		await until(func(): return ["server_disconnected"] in guest.events, "the end")
		check_equal(guest.events, [["peer_disconnected", 1], ["server_disconnected"]])


func test_without_server_relay_guests_do_not_know_each_other():
	var game = add_game()
	game.api.server_relay = false
	await open({}, game)
	var guests = [await join(), await join()]
	guests[0].reliable.rpc("hello")
	await until(func(): return host.calls, "a call")
	await settle()
	check_equal(guests[1].calls, [])
	check_equal(guests[1].api.get_peers(), PackedInt32Array([1]))


func test_a_games_own_packets_arrive_unchanged_with_their_mode_and_channel():
	await open()
	var guest = start_joining(add_game())
	var peers = [host.peer, guest.peer]
	host.api.multiplayer_peer = null
	guest.api.multiplayer_peer = null
	var connections = []
	for peer in peers:
		peer.peer_connected.connect(connections.append)
	var are_connected = func():
		peers[0].poll()
		peers[1].poll()
		return connections.size() == 2
	await until(are_connected, "a connection")
	# These look like the engine's own commands.
	var packets = [[6, 9, 9, 1, 0, 0, 0, 1, 0, 0, 0, 5], [7, 3, 1, 0, 0, 0, 5], [7, 2, 1, 0, 0, 0]]
	for way in [peers, [peers[1], peers[0]]]:
		for mode in 3:
			for channel in [0, 3]:
				for packet in packets:
					await _check_packet(way[0], way[1], mode, channel, PackedByteArray(packet))
	peers[0].set_target_peer(12345)
	check_equal(await quietly(peers[0].put_packet.bind([1])), ERR_INVALID_PARAMETER)


func _check_packet(from, to, mode, channel, packet):
	from.transfer_mode = mode
	from.transfer_channel = channel
	from.set_target_peer(0)
	check_equal(from.put_packet(packet), OK)
	var has_arrived = func():
		from.poll()
		to.poll()
		return to.get_available_packet_count() > 0
	await until(has_arrived, "a packet")
	var about = [to.get_packet_peer(), to.get_packet_mode(), to.get_packet_channel()]
	check_equal(about, [from.get_unique_id(), mode, channel])
	check_equal(to.get_packet(), packet)


func with_password(password):
	var game = add_game()
	game.api.auth_callback = func(_id, _data): check(false, "nothing for a guest to check")
	game.api.peer_authenticating.connect(
		func(id):
			game.api.send_auth(id, password.to_utf8_buffer())
			game.api.complete_auth(id)
	)
	return game


func state(game, pawn_name):
	var pawn = game.get_node_or_null(NodePath(pawn_name))
	return [pawn.place, pawn.label] if pawn else null


func sorted(calls):
	calls.sort()
	return calls
