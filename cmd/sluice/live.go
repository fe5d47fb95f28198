package main

type liveCommand struct{}
