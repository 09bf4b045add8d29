"""A classifier made of mined rules.

`train` draws a `sample` of the stored `rows`, mines `seeds` from it with the engine, and hands both
to `vote` or `lists`, which `refine` the seeds into the rules of a `model`. `cba` takes mined rules
as they are. `predictor` applies a model, and `score` judges it. Only `estimator` needs
scikit-learn.
"""
