// Classifies sentences of any length with two LSTM layers. Word 0 is padding.
snn.model @text_lstm {
  %words = input "words" : i64[rows, time]
  %lengths = input "lengths" : i64[rows]
  %labels = input "labels" : i64[rows]

  %vectors = embedding "embeddings" %words, count = 10000, features = 50, padding_idx = 0
  %kept = dropout %vectors, p = 0.2
  %all, %last = lstm "lstm" %kept, features = 50, layers = 2, batch_first = true, lengths = %lengths
  %top = select %last, axis = 0, index = -1
  %logits = linear "linear" %top, features = 5
  output "logits" %logits

  %loss = cross_entropy %logits, %labels
  adam %loss
}
