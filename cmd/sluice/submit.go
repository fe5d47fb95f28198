package main

type submitCommand struct{}
