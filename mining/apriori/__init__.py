"""The bottom-up miner: Apriori as in CAREN (Azevedo, 2003), over a trie that lives in pages."""
