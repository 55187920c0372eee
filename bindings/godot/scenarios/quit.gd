## Quits with a peer in the given state: `-- STATE SERVER`.
extends SceneTree


func _initialize():
	await process_frame
	var state = OS.get_cmdline_user_args()[0]
	var server = OS.get_cmdline_user_args()[1] + (":9" if state == "unanswered" else "")
	var peer = PinholeMultiplayerPeer.new()
	peer.secret = "slow to derive" if state == "starting" else ""
	peer.create_room(server)
	get_multiplayer().multiplayer_peer = peer
	if state == "unanswered":
		await create_timer(0.2).timeout
	elif state != "starting":
		await peer.joined
	match state:
		"listing":
			peer.list_rooms(server + ":9")
			await create_timer(0.2).timeout
			peer.list_rooms(server)
		"closing":
			peer.close()
		"captured":
			peer.joined.connect(func(): print(peer.code))
		"leaked":
			peer.set_meta("cycle", peer)
	print("quitting while ", state)
	quit()
