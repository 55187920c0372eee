## Plays the demo as a person would: `-- SERVER NAME BUTTON [CODE]`.
##
## It prints what it sees as JSON, five times a second. A file `rest` in the project makes it stand
## still, and a file `leave` makes it press that button.
extends SceneTree

var main
var target
var reported_at = 0


func _initialize():
	main = load("res://main.tscn").instantiate()
	root.add_child(main)
	await process_frame
	var arguments = OS.get_cmdline_user_args()
	main.menu.server.text = arguments[0]
	main.menu.player_name.text = arguments[1]
	main.menu.get_node("%Code").text = "".join(arguments.slice(3))
	main.menu.get_node("%" + arguments[2]).pressed.emit()


func _process(_delta):
	if not main.is_node_ready():
		return
	_steer()
	if Time.get_ticks_msec() - reported_at > 200:
		reported_at = Time.get_ticks_msec()
		print(JSON.stringify(_report()))
	if FileAccess.file_exists("res://leave") and main.overlay.visible:
		main.overlay.get_node("%Leave").pressed.emit()


func _steer():
	var own = main.arena.get_node_or_null("Players/%d" % main.peer.get_unique_id())
	var way = Vector2.ZERO
	if own and not FileAccess.file_exists("res://rest"):
		var gems = main.arena.get_node("Gems").get_children()
		if gems and not is_instance_valid(target):
			target = gems.pick_random()
		if is_instance_valid(target):
			way = own.place.direction_to(target.position)
	var strengths = {ui_left = -way.x, ui_right = way.x, ui_up = -way.y, ui_down = way.y}
	for action in strengths:
		Input.action_press(action, maxf(strengths[action], 0))


func _report():
	var players = {}
	var paths = {}
	for player in main.arena.players():
		players[player.player_name] = {id = player.id, score = player.score, place = player.place}
		paths[player.player_name] = main.overlay.describe(player.id).get_slice(",", 0)
	return {
		menu = main.menu.get_node("%Status").text if main.menu.visible else null,
		code = main.peer.code,
		status = main.overlay.get_node("%Status").text,
		players = players,
		paths = paths,
		gems = main.arena.get_node("Gems").get_children().map(func(gem): return gem.position),
	}
