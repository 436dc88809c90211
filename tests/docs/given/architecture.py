import tindra

x, w = tindra.ones((8, 16)), tindra.ones((16, 32))
