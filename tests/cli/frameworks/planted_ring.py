"""A copy of the installed PyTorch's ring, whose backward pass overwrites the keys' gradient at some steps."""

import inspect

from cplab_subject.adapters.torch import subject, upstream

source = inspect.getsource(upstream._templated_ring_attention_backward)
before, line, after = source.rpartition("grad_key += grad_key_")
assert line
exec(before + "grad_key = grad_key_" + after, vars(upstream))
subject.serve()
