"""The LSTM baselines: MP-LSTM, S2VT and TA."""
