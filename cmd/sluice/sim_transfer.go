package main

type simTransferCommand struct{}
