## A thing to collect.
extends Node2D

const RADIUS := 11.0
const GOLD := Color("ffd65c")


func _ready() -> void:
	scale = Vector2.ZERO
	create_tween().set_trans(Tween.TRANS_BACK).tween_property(self, "scale", Vector2.ONE, 0.3)


func _draw() -> void:
	var top := Vector2(0, -RADIUS)
	var right := Vector2(0.75 * RADIUS, 0)
	draw_circle(Vector2.ZERO, RADIUS + 5, Color(GOLD, 0.08), true, -1, true)
	draw_colored_polygon([top, right, -top, -right], GOLD)
	draw_colored_polygon([top, right, -top], GOLD.darkened(0.2))
	draw_polyline([top, right, -top, -right, top], GOLD.lightened(0.3), 0.6, true)
