import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['t'] = [float(c or 'nan') for c in file['t']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['z'] = [float(c or 'nan') for c in file['z']]
d['x'] = [float(c or 'nan') for c in file['x']]

model = smf.mixedlm('y ~ 1 + z + x + t', d, groups='g', re_formula='1 + t')
fit = model.fit(reml=True)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -18.85126992, from 16 rows
#   (Intercept): 0.003823497, SE 3.241078
#   z: -0.5335684, SE 1.011998
#   x: -0.1135832, SE 0.1098665
#   t: 0.0008177156, SE 0.001747203
#   covariance of (Intercept), t in g: 2.551626 -0.002397608 -0.002397608 1.135858e-05
#   residual variance: 0.04044586
