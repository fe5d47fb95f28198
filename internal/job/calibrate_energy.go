package job

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/calib"
)

// lineEnergy is a number of keV, which users may give as an element's symbol.
type lineEnergy float64

func (e *lineEnergy) UnmarshalText(text []byte) error {
	word := strings.TrimSpace(string(text))
	kev, err := strconv.ParseFloat(word, 64)
	if err != nil {
		kev, err = calib.KAlpha(word)
	}
	*e = lineEnergy(kev)
	return err
}

func (e *lineEnergy) UnmarshalJSON(data []byte) error {
	var symbol string
	if json.Unmarshal(data, &symbol) == nil {
		data = []byte(symbol)
	}
	return e.UnmarshalText(data)
}
