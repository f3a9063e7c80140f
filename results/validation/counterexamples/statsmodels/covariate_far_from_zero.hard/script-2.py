import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data-2.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['t'] = [float(c or 'nan') for c in file['t']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['trt'] = pd.Categorical([c or None for c in file['trt']]).set_categories(['a', 'A'])
d['f'] = pd.Categorical([c or None for c in file['f']]).set_categories(['a', 'A', 'a '])
d['x'] = [float(c or 'nan') for c in file['x']]
d['z'] = [float(c or 'nan') for c in file['z']]

model = smf.mixedlm('y ~ 1 + trt + f + x + z + f:x', d, groups='g', re_formula='1 + t')
fit = model.fit(reml=True)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -34.49643976, from 59 rows
#   (Intercept): 0.580971, SE 0.2990379
#   trtA: 0.08854712, SE 0.2654443
#   fA: 0.5441877, SE 0.1118438
#   fa : -0.04043803, SE 0.1220157
#   x: 0.8578401, SE 0.08419393
#   z: -1.07153, SE 0.1205303
#   fA:x: 0.04450124, SE 0.1048307
#   fa :x: -0.1960567, SE 0.09575824
#   covariance of (Intercept), t in g: 0.1679823 -0.004021566 -0.004021566 0.001008623
#   residual variance: 0.09859516
