package main

type filterCommand struct{}
