## What broadcasts cost, by the server's own counters.
extends "res://suite.gd"

const FRAMES = 100


## The server's uploads and deliveries so far, once they stand still.
func counters():
	var request = HTTPRequest.new()
	add_child(request)
	var readings = []
	while readings.size() < 2 or readings[-1] != readings[-2]:
		await settle()
		request.request("http://%s:7841/stats" % server)
		var body = (await request.request_completed)[3]
		var shard = JSON.parse_string(body.get_string_from_utf8()).shards[0]
		readings.append(Vector2i(shard.uploads, shard.deliveries))
	return readings[-1]


func test_an_rpc_to_all_is_one_upload_from_the_host_and_from_a_guest():
	var games = await room_of(4)
	for sender in [host, games[1]]:
		# Until all have confirmed a node's path, the engine sends them different packets.
		sender.reliable.rpc("first")
		for mode in ["unreliable", "ordered_on_200"]:
			var before = await counters()
			games[3].calls.clear()
			for frame in FRAMES:
				for count in 10:
					sender.rpc(mode, count)
				await get_tree().process_frame
			check_equal(await counters() - before, Vector2i(FRAMES, 3 * FRAMES))
			check_equal(games[3].calls.size(), 10 * FRAMES)


func test_synchronized_state_is_one_upload_also_to_peers_who_joined_at_different_times():
	await open()
	for number in 10:
		host.spawner.spawn(["Hosts%d" % number, 1])
	var games = [host, await join()]
	host.spawner.spawn(["Guests", games[1].id])
	games += [await join(), await join()]
	await all_know_each_other(games)
	await settle()
	# A game sends its state when it polls.
	get_tree().multiplayer_poll = false
	for sender in [[host, "Hosts9"], [games[1], "Guests"]]:
		var before = await counters()
		sender[0].get_node(sender[1]).place = 42
		for frame in FRAMES:
			sender[0].api.poll()
			await get_tree().process_frame
		check_equal(await counters() - before, Vector2i(FRAMES, 3 * FRAMES))
		games[3].api.poll()
		check_equal(games[3].get_node(sender[1]).place, 42)
	get_tree().multiplayer_poll = true
