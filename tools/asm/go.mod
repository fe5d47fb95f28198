module github.com/sluice-xray/sluice/tools/asm

go 1.26.0

require (
	github.com/mmcloughlin/avo v0.6.0 // indirect
	golang.org/x/tools v0.53.0 // indirect
)
