## What depends on how packets travel.
extends "res://suite.gd"

const BAD = {simulated_latency = 0.02, simulated_jitter = 0.02, simulated_loss = 0.1}


func test_guests_reach_each_other_while_the_host_does_not_poll():
	var games = await room_of(3)
	await all_direct(games)
	get_tree().multiplayer_poll = false
	for mode in ["reliable", "unreliable", "ordered"]:
		games[1].rpc_id(games[2].id, mode, mode)
	var has_all = func(): return games[2].api.poll() == OK and games[2].calls.size() == 3
	await until(has_all, "three calls")
	get_tree().multiplayer_poll = true


func test_guests_of_a_star_have_no_path_to_each_other():
	var games = await room_of(3, {star = false})
	check(games[1].peer.get_path_info(games[2].id).has("direct"), "a path in a mesh")
	await open({star = true})
	games = [host, await join(), await join()]
	await all_know_each_other(games)
	check_equal(games[1].peer.get_path_info(games[2].id), {})


func test_a_path_is_described_and_a_change_is_signalled():
	await open({player_name = "Ada"})
	var slow = await join({player_name = " Bø ", simulated_latency = 0.05})
	var private = await join({relay_only = true})
	await until(func(): return [slow.id, true] in host.signals_named("path_changed"), "a signal")
	var path = host.peer.get_path_info(slow.id)
	check(path.direct and path.reason == "" and path.round_trip >= 0.09, "direct: %s" % path)
	path = host.peer.get_path_info(private.id)
	var why = [path.direct, path.direct_incoming, path.reason, path.reason_text]
	check_equal(why, [false, false, "peer_relay_only", "they are relay-only"])
	check_equal([1, slow.id, 99].map(slow.peer.get_peer_name), ["Ada", "Bø", ""])
	check_equal(host.peer.get_relay_transport(), "udp")


func test_a_websocket_url():
	await open()
	server = "ws://" + server + ":7840"
	var guest = await join()
	check_equal(guest.peer.get_relay_transport(), "websocket")
	guest.reliable.rpc("hello")
	await until(func(): return host.values() == ["hello"], "a call")


func test_on_a_bad_network_reliable_calls_all_arrive_and_ordered_ones_never_go_back():
	await open()
	var games = [host, await join(BAD), await join()]
	await all_know_each_other(games)
	var seen = {}
	for mode in ["reliable", "ordered", "unreliable"]:
		for number in 150:
			games[1].rpc_id(games[2].id, mode, number)
			await get_tree().process_frame
		if mode == "reliable":
			await until(func(): return games[2].calls.size() == 150, "all reliable calls")
		await settle()
		seen[mode] = games[2].values().duplicate()
		await settle()
		games[2].calls.clear()
	check_equal(seen.reliable, range(150))
	check(seen.ordered.size() in range(1, 150) and is_rising(seen.ordered), str(seen.ordered))
	check(not is_rising(seen.unreliable), "the network to reorder")
	check(games[2].peer.get_drops().get("overtaken", 0) > 0, "counted drops")


## The second guest's engine would complain of a node that it does not have, and never accept calls to it.
func test_a_guests_call_waits_for_the_spawn_that_it_is_about():
	await open()
	var games = [host, await join(), await join()]
	await all_know_each_other(games)
	games[1].spawner.spawned.connect(func(pawn): pawn.poke.rpc_id(games[2].id))
	# The spawn to the second guest stands behind this.
	var ballast = PackedByteArray()
	ballast.resize(4 << 20)
	host.reliable.rpc_id(games[2].id, ballast)
	host.spawner.spawn(["Pawn", 1])
	await until(func(): return games[1].has_node("Pawn"), "the first spawn")
	check(not games[2].has_node("Pawn"), "the second spawn to come later")
	await until(func(): return games[2].has_node("Pawn"), "the second spawn")
	await until(func(): return games[2].get_node("Pawn").pokes == [games[1].id], "the call")


func test_calls_sent_on_meeting_arrive_although_the_other_guest_is_told_later():
	await open()
	var early = await join()
	var ballast = PackedByteArray()
	ballast.resize(4 << 20)
	host.api.peer_connected.connect(func(id): host.reliable.rpc_id(id, "welcome"))
	get_tree().multiplayer_poll = false
	host.reliable.rpc_id(early.id, ballast)
	var late = start_joining(add_game())
	late.api.peer_connected.connect(func(id): late.reliable.rpc_id(id, "hello"))
	var has_met = func():
		host.api.poll()
		late.api.poll()
		return late.api.get_peers().size() == 2
	await until(has_met, "the late guest to know the early one")
	await settle()
	get_tree().multiplayer_poll = true
	await until(func(): return [late.id, "hello"] in early.calls, "the greeting")


func test_what_was_sent_just_before_closing_arrives_before_the_departure():
	var games = await room_of(3)
	var farewell = PackedByteArray()
	farewell.resize(3 << 20)
	for leaver in [games[1], host]:
		var calls_by_then = []
		var note = func(_id): calls_by_then.append(games[2].values() == [farewell])
		games[2].api.peer_disconnected.connect(note, CONNECT_ONE_SHOT)
		leaver.reliable.rpc_id(games[2].id, farewell)
		leaver.peer.close()
		await until(func(): return calls_by_then, "a departure")
		check_equal(calls_by_then, [true])
		games[2].calls.clear()


func test_a_guest_who_is_hopelessly_behind_is_disconnected_and_not_left_with_a_gap():
	var guest = (await room_of(2))[1]
	var bytes = PackedByteArray()
	bytes.resize(15 << 20)
	for count in 6:
		check_equal(host.api.send_bytes(bytes), OK)
	await until(func(): return host.events, "a disconnect")
	check_equal(host.peer.get_drops().get("peer_behind"), 1)
	check_equal(host.events, [["peer_disconnected", guest.id]])
	bytes.resize(17 << 20)
	host.peer.set_target_peer(0)
	check_equal(await quietly(host.peer.put_packet.bind(bytes)), ERR_OUT_OF_MEMORY)


func is_rising(numbers):
	return range(1, numbers.size()).all(func(index): return numbers[index - 1] < numbers[index])
