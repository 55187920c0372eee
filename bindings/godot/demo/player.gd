## One player. Its owner moves it with the arrow keys, or towards a held mouse button or finger.
extends Node2D

const FIELD := Rect2(0, 0, 704, 568)
const RADIUS := 16.0
const SPEED := 260.0
const COLOURS: Array[Color] = [
	Color("5b8cff"),
	Color("ff6b8b"),
	Color("3fd6c8"),
	Color("c084fc"),
	Color("a3e635"),
	Color("fb923c"),
	Color("e8ecf8"),
	Color("f472d0"),
]

var id := 0
var player_name := ""
var colour_index := 0
var score := 0
## Where its owner has last said that it is. What is drawn follows this smoothly.
var place := Vector2.ZERO


func _process(delta: float) -> void:
	if not is_multiplayer_authority():
		position = position.lerp(place, 1.0 - exp(-25.0 * delta))
		return
	var direction := Input.get_vector("ui_left", "ui_right", "ui_up", "ui_down")
	if Input.is_mouse_button_pressed(MOUSE_BUTTON_LEFT):
		direction = (get_local_mouse_position() / RADIUS).limit_length()
	var inside := FIELD.grow(-RADIUS)
	place = (place + direction * SPEED * delta).clamp(inside.position, inside.end)
	position = place


func colour() -> Color:
	return COLOURS[colour_index]


func _draw() -> void:
	draw_circle(Vector2.ZERO, RADIUS + 7, Color(colour(), 0.15), true, -1, true)
	draw_circle(Vector2.ZERO, RADIUS, colour(), true, -1, true)
	for side: int in [-1, 1]:
		draw_circle(Vector2(5.5 * side, -3), 2.6, Color("0e111c"), true, -1, true)
	draw_arc(Vector2(0, 2), 6, 0.5, PI - 0.5, 10, Color("0e111c"), 1.5, true)
	var above := Vector2(-80, -RADIUS - 12)
	draw_string(ThemeDB.fallback_font, above, player_name, HORIZONTAL_ALIGNMENT_CENTER, 160, 14)
