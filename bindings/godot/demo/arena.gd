## The field. The host spawns the players and the gems, and keeps the score.
extends Node2D

const Gem = preload("res://gem.gd")
const Player = preload("res://player.gd")
const PLAYER_SCENE: PackedScene = preload("res://player.tscn")

const MAX_PLAYERS := 8
const GEM_COUNT := 10
const DIRECT := Color(0.35, 0.88, 0.6)
const RELAYED := Color(1.0, 0.7, 0.3)

var peer: PinholeMultiplayerPeer

@onready var _gem_spawner: MultiplayerSpawner = $GemSpawner
@onready var _player_spawner: MultiplayerSpawner = $PlayerSpawner


func _ready() -> void:
	_gem_spawner.spawn_function = _make_gem
	_player_spawner.spawn_function = _make_player
	multiplayer.peer_connected.connect(_add_player)
	multiplayer.peer_disconnected.connect(_remove_player)


func begin() -> void:
	show()
	if multiplayer.is_server():
		_add_player(1)
		for count: int in GEM_COUNT:
			_gem_spawner.spawn(_random_place())


func end() -> void:
	hide()
	for node: Node in $Players.get_children() + $Gems.get_children():
		node.get_parent().remove_child(node)
		node.queue_free()


func players() -> Array[Player]:
	var all: Array[Player] = []
	all.assign($Players.get_children())
	return all


func _process(_delta: float) -> void:
	queue_redraw()


func _physics_process(_delta: float) -> void:
	if not visible or not multiplayer.is_server():
		return
	for gem: Gem in $Gems.get_children():
		for player: Player in players():
			if player.place.distance_to(gem.position) < Player.RADIUS + Gem.RADIUS:
				gem.queue_free()
				_gem_spawner.spawn(_random_place())
				_set_score.rpc(player.id, player.score + 1)
				break


func _add_player(id: int) -> void:
	if not multiplayer.is_server():
		return
	var free_colours := range(MAX_PLAYERS)
	for player: Player in players():
		free_colours.erase(player.colour_index)
		_set_score.rpc_id(id, player.id, player.score)
	_player_spawner.spawn([id, peer.get_peer_name(id), free_colours[0], _random_place()])


func _remove_player(id: int) -> void:
	if multiplayer.is_server():
		var player := $Players.get_node(str(id))
		$Players.remove_child(player)
		player.queue_free()


@rpc("authority", "call_local", "reliable")
func _set_score(id: int, score: int) -> void:
	var player: Player = $Players.get_node(str(id))
	player.score = score


func _make_player(data: Array) -> Node:
	var player: Player = PLAYER_SCENE.instantiate()
	player.id = data[0]
	player.player_name = data[1]
	player.colour_index = data[2]
	player.place = data[3]
	player.position = player.place
	player.name = str(player.id)
	# Each player moves itself, and its place goes straight to the others.
	player.set_multiplayer_authority(player.id)
	return player


func _make_gem(place: Vector2) -> Node:
	var gem := Gem.new()
	gem.name = "Gem"
	gem.position = place
	return gem


func _random_place() -> Vector2:
	var inside := Player.FIELD.grow(-2 * Player.RADIUS)
	return inside.position + inside.size * Vector2(randf(), randf())


func _draw() -> void:
	draw_style_box(
		ThemeDB.get_project_theme().get_stylebox("panel", "PanelContainer"), Player.FIELD
	)
	for x: int in range(32, Player.FIELD.size.x, 40):
		for y: int in range(24, Player.FIELD.size.y, 40):
			draw_circle(Vector2(x, y), 1.5, Color(1, 1, 1, 0.07))
	var own: Player = $Players.get_node_or_null(str(peer.get_unique_id()))
	for player: Player in players():
		var path := peer.get_path_info(player.id)
		if own == null or path.is_empty():
			continue
		if path.direct:
			draw_line(own.position, player.position, Color(DIRECT, 0.45), 1.5, true)
		else:
			draw_dashed_line(own.position, player.position, Color(RELAYED, 0.6), 1.5, 7, true, true)
