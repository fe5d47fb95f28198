package python

import (
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/option"
)

// otherWays names the options that are no keyword in Python.
var otherWays = map[string]string{"frames": "Frames.part", "write-mask": "Search.mask"}

// Keywords spells options as Python's keyword arguments.
var Keywords option.Spelling = func(o option.Option) string {
	if way, ok := otherWays[o.Name]; ok {
		return way
	}
	return keyword(o)
}

// CommandKeywords is for sluice.sim and sluice.dask, which run the command. Each
// of its flags is a keyword there, and another stage is another command.
var CommandKeywords option.Spelling = func(o option.Option) string {
	if o.Stage != "" {
		return option.Flags(o)
	}
	return keyword(o)
}

func keyword(o option.Option) string {
	text := strings.ReplaceAll(o.Name, "-", "_")
	if text == "from" {
		text += "_"
	}
	if _, err := strconv.ParseFloat(o.Value, 64); err == nil {
		text += "=" + o.Value
	} else if o.Value != "" {
		text += "=" + strconv.Quote(o.Value)
	}
	return "`" + text + "`"
}
