package frame

// Losses counts what a run's frames lacked.
type Losses struct {
	MissingFrames    uint64 `json:"missing_frames"`    // numbers that an input jumps over
	SkippedFrames    int    `json:"skipped_frames"`    // stored only in part
	IncompleteFrames int    `json:"incomplete_frames"` // with lost packets
	LostPackets      int64  `json:"lost_packets"`
}
