package entry

// stopSampler does nothing on macOS, where the sampler of NATS cannot be stopped.
func stopSampler() {}
